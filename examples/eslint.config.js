import js from "@eslint/js";

export default [
  { ignores: [".venv/", "*/target/"] },
  js.configs.recommended,
  { languageOptions: { globals: { console: "readonly", performance: "readonly", process: "readonly" } } },
];
