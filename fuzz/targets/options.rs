#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut args: Vec<&[u8]> = vec![b"A%F", b"4", b"60"];
    args.extend(text.split(|&byte| byte == b' '));
    seqno_fuzz::call(&args);
    seqno_fuzz::call(&args[3..]);
});
