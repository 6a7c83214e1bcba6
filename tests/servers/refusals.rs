//! Bad input: each refusal names its cause and changes nothing.

use redis::Value;

use crate::harness::{Server, assert_refused, debug_library, text, words};

/// Each line is a command's arguments, `=>`, and what its `ERR` must mention.
#[track_caller]
fn refuses(command: &str, script: &str) {
    let server = Server::start("");
    for line in script.lines() {
        let (args, mentions) = line.split_once("=>").unwrap();
        // In one pipeline, so that the module's own upkeep cannot come between.
        let replies =
            server.client().pipeline(["INFO persistence", &format!("{command} {args}"), "INFO persistence"].map(words));
        assert_refused(&replies[1], "ERR", &mentions.split(" & ").map(str::trim).collect::<Vec<_>>());
        let changes = |at: usize| replies[at].lines().find(|line| line.starts_with("rdb_changes")).unwrap();
        assert_eq!(changes(0), changes(2), "{args}");
    }
    assert_eq!(server.figure("seqno_counters"), 0);
    server.expect("DBSIZE => 0");
}

#[test]
fn templates_that_would_repeat_or_misprint_are_refused() {
    refuses(
        "SEQNO.NEXT",
        "\"\" 4 -1 => template is blank
         \" \t \" 4 -1 => template is blank
         \"\u{3000}\" 4 -1 => template is blank
         ORDyyyyMMdd 4 -1 => Java & write %Y%m%d
         ORD{YYYYMMDD} 4 -1 => Java & write %Y%m%d
         X-yyMMdd 4 -1 => Java & write %y%m%d
         yyyy-MM-dd_HH:mm:ss 4 -1 => write %Y-%m-%d_%H:%M:%S
         yyyyMMddHHmmss 4 -1 => write %Y%m%d%H%M%S
         INV/YYYY/ 4 -1 => write %Y
         %Y-MMdd-%H 4 -1 => write %m%d
         %Y%M%d 4 -1 => hole & %m & %M is minutes
         ORD%Y%M%D 4 -1 => hole & %m%d
         ORD%y-%M-%D 4 -1 => hole & %m%d
         ORD%Y%m%d%06d 4 -1 => '%06d' & width argument
         ORD%4d 4 -1 => '%4d' & width argument
         ORD%010lu 4 -1 => width argument
         %(year1)%d 4 -1 => hole & %m
         %(year+543)%V 4 -1 => ISO week
         %C%(year1) 4 -1 => hole
         %(roman)%H 4 -1 => hole & %d
         %G%(monthletter) 4 -1 => week-year
         %(fq) 4 -1 => FISCAL
         %(fystart)%(fq)%d 4 -1 FISCAL 04-01 => hole & %m
         %Y%(fq) 4 -1 FISCAL 02-01 => twice & %(fystart)
         %(year-2018)%-m 4 -1 => unpadded
         R%(year-2018) 0 -1 => unpadded
         %Y%(roman) 0 -1 ALPHABET IJK => %(roman) & width 0
         %Y%(roman)X 2 -1 ALPHABET 0X ONFULL GROW => %(roman) & GROW
         %Y%-m- 0 -1 ALPHABET 01- FORMAT %(n)-%-m/%Y => separator
         A%(year+) 4 -1 => '%(year+)'
         A%(year543) 4 -1 => '%(year543)'
         A%^Y 4 -1 => '%^Y'
         A%(letter) 4 -1 => FORMAT
         %Y%d 4 -1 => hole & %m
         %Y%m%d%M 4 -1 => hole & %H
         %F%H%S 4 -1 => hole & %M
         %Y%m%H 4 -1 => hole & %d
         %Y%m%a 4 -1 => hole
         %G%u 4 -1 => hole & %V
         %C 4 -1 => hole
         W%G%m%d 4 -1 => week-year & use %Y
         %Y%V 4 -1 => ISO week & %G
         %Y%m%d%I 4 -1 => 12-hour & %H
         %F%p 4 -1 => 12-hour
         %Y%-m%-d 4 -1 => unpadded & 1 November
         %Y%m%-d 0 -1 => unpadded & width 0
         %Y%m%-d 4 -1 ONFULL GROW => unpadded
         %F%T%3f 4 -1 => finer than a second & FORMAT
         %s%.f 4 -1 => finer than a second
         %+ 4 -1 => finer than a second
         A%Q 4 -1 => '%Q' & not a field
         A%#z 4 -1 => '%#z' & not a field
         A% 4 -1 => '%' & %%
         A%(year) 4 -1 => '%(year)'
         A%(n 4 -1 => '%(n'
         A%销 4 -1 => not a field
         A%(n) 4 -1 => FORMAT
         A%(fystart) 4 -1 => FISCAL
         A%(fystart)%m 4 -1 FISCAL 04-06 => twice & %Y
         seqno:once:1{A}:x 4 -1 => ONCE",
    );
}

#[test]
fn templates_that_only_look_suspect_are_accepted() {
    Server::start("").expect(
        "SEQNO.NEXT SUMMER-COMMITTEE-ADDRESS-DUMMY- 1 -1 => SUMMER-COMMITTEE-ADDRESS-DUMMY-1
         SEQNO.NEXT t:01HYYMMX7: 1 -1 => t:01HYYMMX7:1
         SEQNO.NEXT tenant:sammyy:%Y 4 -1 => tenant:sammyy:20270001
         SEQNO.NEXT %Y%(roman)- 0 -1 ALPHABET IVX => 2027I-V
         SEQNO.NEXT T%m%d 1 -1 => T01021
         SEQNO.NEXT %Y/%-m/%-d/ 0 -1 => 2027/1/2/1
         SEQNO.NEXT %Y%m%-d 2 -1 => 202701201
         SEQNO.NEXT %G%V%u 2 -1 => 202653601
         SEQNO.NEXT %d%b%Y%a 2 -1 => 02Jan2027Sat01
         SEQNO.NEXT %(fystart)%m- 1 -1 FISCAL 04-01 => 202601-1
         SEQNO.NEXT %%Y(n) 1 -1 => %Y(n)1",
    );
}

#[test]
fn bad_numbers_and_options_are_refused_by_name() {
    refuses(
        "SEQNO.NEXT A%Y",
        "33 -1 => width & 0 to 32
         -1 -1 => width
         six -1 => width & 'six'
         4 -2 => ttl
         4 1.5 => ttl
         4 3155760001 => ttl & 3155760000
         4 => wrong number of arguments
         4 -1 ZONE UTC => 'ZONE' & TZ
         4 -1 TZ => TZ lacks a value
         4 -1 TZ UTC tz UTC => TZ is given twice
         4 -1 COUNT 0 => COUNT & 1 to 10000
         4 -1 COUNT 10001 => COUNT
         4 -1 COUNT 9223372036854775808 => COUNT
         4 -1 START -1 => START
         4 -1 START 10000 => START & width 4
         4 -1 MAX 10000 => MAX 10000 & width 4
         4 -1 START 7 MAX 6 => MAX 6 & START 7
         4 -1 MAX 0 => MAX 0 & START 1
         4 -1 MAX 9 ONFULL GROW => MAX & GROW
         4 -1 ALPHABET A => ALPHABET & 2 to 64
         4 -1 ALPHABET 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/= => 2 to 64
         4 -1 ALPHABET \"AB \" => ALPHABET & space
         4 -1 ALPHABET AÄ => ASCII
         4 -1 ALPHABET ABCA => 'A' twice
         4 -1 ALPHABET A-Z => range
         4 -1 ALPHABET 0-9A-F => range
         4 -1 START 00FF ALPHABET 0123456789ABCDEF => '00FF' & START 255
         4 -1 ALPHABET 0123456789ABCDEF START 0100 => '0100' & START 256
         4 -1 ALPHABET 0123456789ABCDEF MAX FFF => MAX 4095
         2 -1 ALPHABET 01 START 4 => START 4 & width 2
         4 -1 ALPHABET 0123456789X FORMAT %(n)%(luhn) => %(luhn) & letter & %(mod36)
         4 -1 ALPHABET 01+ FORMAT %(n)%(mod36) => %(mod36) & punctuation
         4 -1 FORMAT %(letter)%(n)%(damm) => %(damm) & letter
         4 -1 FORMAT %(n)%(mod36)%(be97) => %(be97) & after %(mod36)
         4 -1 FORMAT %(mod36)%(n) => before %(mod36)
         4 -1 FORMAT %(n)%(be97) => %(be97) & exactly 10
         4 -1 FORMAT %(letter)%(letter)%(n) => %(letter2)
         4 -1 FORMAT %(letter) => %(n)
         0 -1 FORMAT %(letter)%(n) => %(letter) & width 0
         4 -1 FORMAT %Y%(n:6) => '%(n:6)' & width argument
         4 -1 FORMAT %(year1)%(n) => periods apart
         6 -1 SCRAMBLE fifteen-letters => SCRAMBLE & 16 to 256
         5 -1 SCRAMBLE 0123456789abcdef => SCRAMBLE & million & width 5
         0 -1 SCRAMBLE 0123456789abcdef => SCRAMBLE & million & width 0
         6 -1 SCRAMBLE 0123456789abcdef ALPHABET 01234567 => SCRAMBLE & million
         6 -1 SCRAMBLE 0123456789abcdef ONFULL GROW => SCRAMBLE & GROW
         6 -1 SCRAMBLE 0123456789abcdef MAX 999 => SCRAMBLE & at least 1000
         6 -1 SCRAMBLE 0123456789abcdef MAX 1000 COUNT 1000 => COUNT & at most
         4 -1 EXACT exact => EXACT is given twice
         4 -1 STEP 0 => STEP
         4 -1 ONFULL RESET => ONFULL & WRAP
         4 -1 ONCE t => ONCE seconds
         4 -1 ONCE t 0 => ONCE seconds
         4 -1 ONCE \"\" 60 => ONCE token
         4 -1 DAYSTART 24:00 => DAYSTART & hh:mm
         4 -1 FISCAL 02-29 => FISCAL & mm-dd
         4 -1 FISCAL 04-01 => FISCAL & %(fystart)
         4 -1 FORMAT %Y => FORMAT & %(n)
         4 -1 FORMAT yyyyMMdd%(n) => FORMAT & Java
         4 -1 FORMAT %(n)%#z => FORMAT & '%#z'
         4 -1 FORMAT %m%d%(n) => FORMAT & periods apart
         4 -1 FORMAT %G%V%(n) => FORMAT & periods apart
         4 -1 FORMAT %(fystart2)/%(n) FISCAL 04-01 => FORMAT & periods apart
         0 -1 FORMAT %(n)%-d%m%Y => unpadded
         4 -1 FORMAT %(n)%(s10) => %(s10) & exactly 8
         4 -1 FORMAT %(luhn)%(n) => no digit before
         4 -1 FORMAT %(n)%(rf) => after %(rf)
         4 -1 FORMAT %(rf)%(n)%(luhn) => %(rf)
         32 -1 COUNT 10000 FORMAT %(n)%(n)%(n)%(n)%(n)%(n)%(luhn)%(gs1) => COUNT & at most",
    );
    refuses(
        "",
        "SEQNO.NEXT ORD%Y%m%d 4 -1 FORMAT ORD%Y%m%(n) => periods apart
         SEQNO.NEXT A%F%H 4 -1 DAYSTART 04:30 => DAYSTART & whole hour
         SEQNO.SEED A -1 -1 => value
         SEQNO.SEED A 1 -1 COUNT 2 => 'COUNT' & FISCAL
         SEQNO.INFO A FORMAT %(n) => 'FORMAT'
         SEQNO.RESET %Y%d => hole
         SEQNO.FLUSH now => wrong number of arguments",
    );
}

#[test]
fn any_bytes_pass_through_a_template_a_format_and_a_token() {
    let server = Server::start("");
    let mut client = server.client();
    for literal in [&b"a\0b"[..], b"a\r\n+OK\r\n", "销售单".as_bytes(), b"\xff\xfe\xc3", &[b'x'; 252]] {
        let (template, format) = ([literal, b"%Y"].concat(), [b"%(n)", literal].concat());
        assert_eq!(
            client.raw(&[b"SEQNO.NEXT", &template[..], b"2", b"-1"]),
            Value::BulkString([literal, b"202701"].concat())
        );
        for _ in 0..2 {
            let reply =
                client.raw(&[b"SEQNO.NEXT", &template[..], b"2", b"-1", b"FORMAT", &format, b"ONCE", literal, b"60"]);
            assert_eq!(reply, Value::BulkString([b"02", literal].concat()));
        }
        assert_eq!(text(&client.raw(&[b"GETDEL", &[literal, b"2027"].concat()[..]])), "2");
        assert_eq!(
            client.raw(&[b"SEQNO.NEXT", &template[..], b"2", b"-1"]),
            Value::BulkString([literal, b"202703"].concat())
        );
    }
    let number = client.call("SEQNO.NEXT %s%n 2 -1");
    assert!(number.starts_with("17989038") && number.ends_with("\n01"), "{number:?}");
    client.call("SEQNO.NEXT %%s%%n 2 -1");
    client.call("DEL %s%n");
    client.call("SEQNO.NEXT %%s%%n 2 -1");
    for shown in [r"'a\0b2027'", r"'a\r\n+OK\r\n2027'", "'销售单2027'", r"'\xff\xfe\xc32027'", "'%s%n'"] {
        assert!(server.log().contains(shown), "{shown} is not in the log");
    }
}

#[test]
fn hostile_bytes_in_any_other_argument_are_refused_and_use_no_number() {
    let server = Server::start("");
    let mut client = server.client();
    client.call("SEQNO.NEXT A%Y 4 -1");
    let huge = [b'9'; 300];
    let hostile =
        [&b"1\0"[..], b"1\r\n+OK", "销".as_bytes(), b"\xff\xfe", b"%s%n", b"18446744073709551617", b"", &huge];
    for call in [
        "NEXT A%Y ? -1",
        "NEXT A%Y 4 ?",
        "NEXT A%Y 4 -1 ? 1",
        "NEXT A%Y 4 -1 TZ ?",
        "NEXT A%Y 4 -1 AT ?",
        "NEXT A%Y 4 -1 DAYSTART ?",
        "NEXT A%Y 4 -1 FISCAL ?",
        "NEXT A%Y 4 -1 FORMAT ?",
        "NEXT A%Y 4 -1 COUNT ?",
        "NEXT A%Y 4 -1 START ?",
        "NEXT A%Y 4 -1 STEP ?",
        "NEXT A%Y 4 -1 MAX ?",
        "NEXT A%Y 4 -1 ALPHABET ?",
        "NEXT A%Y 4 -1 SCRAMBLE ?",
        "NEXT A%Y 4 -1 ONFULL ?",
        "NEXT A%Y 4 -1 ONCE t ?",
        "SEED A%Y ? -1",
        "SEED A%Y 5 ?",
        "RESET A%Y TZ ?",
    ] {
        for bytes in hostile {
            let line = format!("SEQNO.{call}");
            let args: Vec<_> = line.split(' ').map(|word| if word == "?" { bytes } else { word.as_bytes() }).collect();
            let reply = text(&client.raw(&args));
            assert!(reply.starts_with("-ERR ") && !reply.contains("internal") && reply.len() < 400, "{call}: {reply}");
        }
    }
    assert_refused(&client.call("SEQNO.NEXT A%Y 销 -1"), "ERR", &["'销'"]);
    assert_eq!(client.call("SEQNO.NEXT A%Y 4 -1"), "A20270002");
}

#[test]
fn a_key_that_is_not_a_counter_is_left_alone() {
    let server = Server::start("");
    let mut setups = vec!["RPUSH K 1", "SADD K 1", "HSET K 1 1", "ZADD K 1 1", "XADD K * 1 1"];
    setups.extend(
        ["VADD K VALUES 1 1 a", "ARSET K 0 1"]
            .iter()
            .filter(|setup| server.call(&format!("COMMAND INFO {}", setup.split(' ').next().unwrap())) != "(nil)"),
    );
    let strings = ["abc", "-5", "007", "+7", "1.0", "\"7 \"", "\"\"", "9223372036854775808"]
        .map(|value| format!("SET K {value}"));
    for setup in setups.into_iter().chain(strings.iter().map(String::as_str)) {
        server.call("DEL K");
        assert!(!server.call(setup).starts_with('-'), "{setup}");
        let before = server.call("DEBUG DIGEST");
        for call in ["NEXT K 4 60", "PEEK K 4 60", "SEED K 4 60", "INFO K", "RESET K"] {
            let code = if setup.starts_with("SET") { "ERR" } else { "WRONGTYPE" };
            assert_refused(&server.call(&format!("SEQNO.{call}")), code, &["template", "'K'"]);
        }
        assert_eq!(server.call("DEBUG DIGEST"), before, "{setup}");
    }
}

#[test]
fn text_past_256_bytes_is_refused_without_a_copy() {
    let server = Server::start("");
    let (mut client, text_of) = (server.client(), |len| "x".repeat(len));
    for (args, name) in [("? 4 -1", "template"), ("A 4 -1 FORMAT ?", "FORMAT"), ("A 4 -1 ONCE ? 60", "ONCE token")] {
        assert_refused(
            &client.call(&format!("SEQNO.NEXT {}", args.replace('?', &text_of(257)))),
            "ERR",
            &[name, "256"],
        );
    }
    assert_refused(&text(&client.raw(&["SEQNO.NEXT", &text_of(100 << 20), "4", "-1"])), "ERR", &["template", "256"]);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let peak: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 170 << 10, "the server held {peak} kB for one argument of 100 MB");
}

#[test]
fn a_panic_becomes_an_error_reply() {
    let mut server = Server::new("");
    server.library = Some(debug_library());
    server.started().expect(
        "SEQNO.NEXT A 1 -1 => A1
         SEQNO.PANIC => -ERR internal error in seqno, please report it: asked to panic: %s%n*
         SEQNO.NEXT A 1 -1 => A2",
    );
    Server::start("").expect("SEQNO.PANIC => -ERR unknown command*");
}
