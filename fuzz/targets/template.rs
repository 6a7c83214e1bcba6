#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    seqno_fuzz::call(&[text, b"4", b"60"]);
    seqno_fuzz::call(&[text, b"0", b"60", b"FISCAL", b"04-06", b"DAYSTART", b"04:00"]);
});
