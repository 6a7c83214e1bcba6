#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    seqno_fuzz::call(&[b"A%F%H%M", b"4", b"60", b"AT", text]);
    seqno_fuzz::call(&[b"A%G%V", b"4", b"60", b"AT", text, b"TZ", b"America/Sao_Paulo", b"DAYSTART", b"23:30"]);
});
