#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    seqno_fuzz::call(&[b"A%Y%m", b"8", b"60", b"FORMAT", text]);
    seqno_fuzz::call(&[b"A", b"0", b"60", b"FORMAT", text, b"FISCAL", b"04-01", b"COUNT", b"3"]);
    seqno_fuzz::call(&[b"A", b"1", b"60", b"FORMAT", text, b"ALPHABET", b"0I-", b"ONFULL", b"GROW", b"COUNT", b"9"]);
    seqno_fuzz::call(&[b"A", b"6", b"60", b"FORMAT", text, b"SCRAMBLE", b"0123456789abcdef", b"COUNT", b"2"]);
});
