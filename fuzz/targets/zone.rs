#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    seqno_fuzz::call(&[b"A%F", b"4", b"60", b"TZ", text, b"FORMAT", b"%+%Z%(n)"]);
});
