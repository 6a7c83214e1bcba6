//! `MAX`, `ALPHABET`, letters, and the other spellings of dates.

use crate::harness::{Server, assert_refused};

const BASE36: &str = "ALPHABET 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

#[test]
fn a_granted_range_ends_at_max_and_the_next_one_follows() {
    let server = Server::start("");
    server.expect(
        "SEQNO.NEXT B01 8 -1 START 14 MAX 15 => B0100000014
         SEQNO.NEXT B01 8 -1 START 14 MAX 15 COUNT 2 => -SEQFULL *
         SEQNO.NEXT B01 8 -1 START 14 MAX 15 => B0100000015",
    );
    assert_refused(&server.call("SEQNO.NEXT B01 8 -1 START 14 MAX 15"), "SEQFULL", &["MAX 15", "new range"]);
    server.expect(
        "SEQNO.NEXT B01 8 -1 START 500 MAX 599 => B0100000500
         SEQNO.NEXT W 2 -1 START 10 STEP 5 MAX 22 ONFULL WRAP COUNT 5 => W10 W15 W20 W10 W15
         SEQNO.NEXT Z 0 -1 START 0 MAX 0 => Z0
         SEQNO.NEXT Z 0 -1 START 0 MAX 0 => -SEQFULL *",
    );
}

#[test]
fn the_warning_counts_from_start_to_max() {
    let server = Server::start("");
    server.call("SEQNO.NEXT R 8 -1 START 5001 MAX 5010 COUNT 7");
    assert_eq!(server.figure("seqno_width_warnings"), 0);
    server.expect("SEQNO.NEXT R 8 -1 START 5001 MAX 5010 => R00005008");
    assert_eq!(server.figure("seqno_width_warnings"), 1);
    server.expect("SEQNO.SCAN 0 NEARFULL => 0 key R last 5008 ceiling 5008 limit 5010 *");
}

#[test]
fn an_alphabet_prints_the_counter_and_the_key_stays_decimal() {
    Server::start("").expect(&format!(
        "SEQNO.SEED P 34 -1 => 34
         SEQNO.NEXT P 3 -1 {BASE36} COUNT 2 => P00Z P010
         GET P => 36
         SEQNO.NEXT P 3 -1 {BASE36} FORMAT %(n)%(mod36) ONCE t 60 => 0112
         SEQNO.NEXT P 3 -1 {BASE36} FORMAT %(n)%(mod36) ONCE t 60 => 0112
         SEQNO.NEXT b 2 -1 ALPHABET xy START 0 COUNT 4 => bxx bxy byx byy
         SEQNO.PEEK b 2 -1 ALPHABET xy START 0 => -SEQFULL *
         SEQNO.PEEK b 2 -1 ALPHABET xy START 0 ONFULL WRAP => bxx
         SEQNO.PEEK b 2 -1 ALPHABET xy START 0 ONFULL GROW => byxx
         SEQNO.NEXT c 0 -1 ALPHABET xy START 0 STEP 3 MAX 6 COUNT 3 => cx cyy cyyx"
    ));
}

#[test]
fn a_letter_advances_when_the_digits_run_out() {
    let server = Server::start("");
    server.expect(
        "SEQNO.SEED w 998 -1 => 998
         SEQNO.NEXT w 3 -1 FORMAT %(letter)%(n) COUNT 2 => A999 B001
         SEQNO.SEED w 25973 -1 => 25973
         SEQNO.NEXT w 3 -1 FORMAT %(letter)%(n) => Z999
         SEQNO.PEEK w 3 -1 FORMAT %(letter)%(n) ONFULL WRAP => A001
         SEQNO.PEEK w 3 -1 FORMAT %(letter)%(n) ONFULL GROW => Z1000",
    );
    assert_refused(&server.call("SEQNO.NEXT w 3 -1 FORMAT %(letter)%(n)"), "SEQFULL", &["%(letter2)"]);
    server.expect(
        "SEQNO.NEXT w 3 -1 FORMAT %(letter2)%(n) => BA001
         SEQNO.NEXT x 2 -1 FORMAT %(n)-%(letter3) START 10 STEP 10 MAX 25 COUNT 3 => 10-AAA 20-AAA 10-AAB",
    );
}

#[test]
fn years_months_and_quarters_have_other_spellings() {
    let server = Server::start("");
    server.expect(
        "SEQNO.NEXT PO%(year+543)/ 2 -1 AT 2027-01-04 => PO2570/01
         SEQNO.NEXT TW%(year-1911)%m%d 2 -1 AT 2027-01-04 => TW116010401
         SEQNO.NEXT s:%Y 3 -1 FORMAT %(n)/%(roman)/%Y AT 2027-09-04 => 001/IX/2027
         SEQNO.NEXT L%(year1)%(monthletter)- 1 -1 AT 2027-09-04 => L7I-1
         SEQNO.NEXT %y%^b/%^B/ 1 -1 AT 2027-09-04 => 27SEP/SEPTEMBER/1
         SEQNO.NEXT %F%^a 1 -1 AT 2027-09-04 => 2027-09-04SAT1
         SEQNO.NEXT %Y%(roman) 0 -1 AT 2027-12-31 => 2027XII1
         SEQNO.NEXT G%(fystart)-Q%(fq)- 1 -1 FISCAL 04-01 AT 2027-01-04 => G2026-Q4-1
         SEQNO.NEXT G%(fystart)-Q%(fq)- 1 -1 FISCAL 04-01 AT 2027-03-31 => G2026-Q4-2
         SEQNO.NEXT G%(fystart)-Q%(fq)- 1 -1 FISCAL 04-01 AT 2027-04-01 => G2027-Q1-1
         SEQNO.NEXT m%Y%m 1 -1 FORMAT %(year+543)%(roman)%(n) AT 2027-04-01 => 2570IV1",
    );
    let info = server.call("SEQNO.INFO %(fyend)%(fq) FISCAL 04-06");
    assert!(info.contains("period-start 2026-10-06T00:00:00+00:00 period-end 2027-01-06T00:00:00+00:00"), "{info}");
}

#[test]
fn a_full_code_of_fixed_length_is_not_told_to_grow() {
    let server = Server::start("");
    server.expect("SEQNO.SEED ean 99999 -1 => 99999");
    for format in ["4006381%(n)%(gs1)", "AA123%(n)%(s10)GB", "12345%(n)%(be97)", "%(n)%(luhn)"] {
        let reply = server.call(&format!("SEQNO.NEXT ean 5 -1 FORMAT {format}"));
        assert_refused(&reply, "SEQFULL", &["another prefix"]);
        assert!(!reply.contains("GROW") && !reply.contains("raise the width"), "{reply}");
    }
    assert_refused(&server.call("SEQNO.NEXT ean 5 -1"), "SEQFULL", &["ONFULL GROW"]);
}

#[test]
fn command_docs_know_every_option() {
    let server = Server::start("");
    for command in ["SEQNO.NEXT", "SEQNO.PEEK"] {
        let docs = server.call(&format!("COMMAND DOCS {command}"));
        for (word, kind) in
            [("MAX", "integer"), ("ALPHABET", "string"), ("SCRAMBLE", "string"), ("EXACT", "pure-token")]
        {
            let before = docs.split_once(&format!(" token {word} ")).unwrap_or_else(|| panic!("no {word} in {docs}")).0;
            assert!(before.rsplit(" type ").next().unwrap().starts_with(kind), "{word} is no {kind} in {docs}");
        }
    }
}

#[test]
fn exact_is_refused_where_a_call_cannot_wait_and_a_retry_may_drop_it() {
    Server::start("").expect(
        "SEQNO.NEXT A 2 -1 EXACT ONCE t 60 => A01
         SEQNO.NEXT A 2 -1 ONCE t 60 => A01
         SEQNO.PEEK A 2 -1 exact => A02
         EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],2,-1,'EXACT')\" 1 A => -ERR EXACT *
         MULTI => OK
         SEQNO.NEXT A 2 -1 EXACT => QUEUED
         EXEC => -ERR EXACT *
         GET A => 1",
    );
}
