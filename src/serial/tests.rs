//! Tests that take a call from its arguments to its text.

use std::collections::HashMap;

use chrono::{Days, NaiveDate};
use fastrand::Rng;

use super::batch;
use super::calendar::Time;
use super::compiled::TemplateCache;
use super::counter::UNUSED;
use super::error::Result;
use super::request::{Request, Terms};
use super::series::Series;
use crate::rule::Shape;

const NOW: Time = Time(1_798_903_845_000_000);
const SCRAMBLE: &str = "SCRAMBLE correct-horse-battery";

/// Keeps its cache and its series from call to call, as the module does.
#[derive(Default)]
struct Caller {
    templates: TemplateCache,
    series: Series,
}

fn request(line: &str) -> Result<Request<'_>> {
    Request::parse(&mut line.split_whitespace().map(str::as_bytes).collect::<Vec<_>>().into_iter())
}

impl Caller {
    fn prepare(&mut self, line: &str) -> Result<Terms> {
        let mut request = request(line)?;
        self.series.render(&mut self.templates, &request.name, request.format, NOW)?;
        self.series.prepare(&mut request)?;
        Ok(request.terms)
    }

    /// The value that follows `current`, and its text.
    fn next(&self, terms: &Terms, current: i64) -> Result<(i64, String)> {
        let (value, _) = terms.sequence.after(current, 1).ok_or_else(|| self.series.no_room(terms, b"", current))?;
        let mut printed = Vec::new();
        batch::print(&self.series, terms, value, 1, &mut printed)?;
        Ok((value, String::from_utf8(batch::texts(&printed).next().unwrap().into()).unwrap()))
    }

    fn style(&mut self, line: &str) -> u64 {
        self.prepare(line).unwrap();
        self.series.style()
    }
}

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
}

/// Tells whether the call was accepted. `seen` has the prefix and the value of each text.
fn print_values(caller: &mut Caller, line: &str, seen: &mut HashMap<String, (Vec<u8>, i64)>) -> bool {
    let Ok(terms) = caller.prepare(line) else { return false };
    // The first values, those about the end of the first rounds of digits, and the last.
    let end = terms.sequence.limit().unwrap_or(i64::MAX);
    let run = if line.contains("SCRAMBLE") { 2 } else { 14 };
    for mut current in [UNUSED, 90, 990, 25_970, end - run] {
        for _ in 0..run {
            let Ok((value, text)) = caller.next(&terms, current) else { break };
            let source = (caller.series.prefix().to_vec(), value);
            let earlier = seen.entry(text.clone()).or_insert(source.clone());
            assert!(*earlier == source || line.contains("WRAP"), "{line}: {earlier:?} and {source:?} print {text}");
            current = value;
        }
    }
    true
}

#[test]
fn no_two_values_of_a_series_print_alike_unless_it_wraps() {
    let (mut caller, mut random, mut served, mut refused) = (Caller::default(), Rng::with_seed(11), 0, 0);
    for _ in 0..1500 {
        let month = pick(&mut random, "%m %-m %(roman) %(roman) %(monthletter) %^b %^B");
        let year = pick(&mut random, "%Y %y %(year+543) %(year-2018)");
        let mut pieces = vec![month, year, pick(&mut random, " - I 1 /X"), pick(&mut random, "  -")];
        let has_format = random.bool();
        if has_format {
            pieces.extend(["%(n)", pick(&mut random, "  %(letter) %(letter2) %(letter3)")]);
        }
        random.shuffle(&mut pieces);
        let width = pick(&mut random, "0 0 1 2 3 6 8 19 32");
        let mut line = match has_format {
            true => {
                let check = pick(&mut random, "    %(luhn) %(damm) %(verhoeff) %(fi731) %(mod36) %(mod97)");
                format!("A%Y%m {width} -1 FORMAT {}{check}", pieces.concat())
            }
            false => format!("{} {width} -1", pieces.concat()),
        };
        for (option, values) in [
            ("START", "0 7 95"),
            ("STEP", "2 3 13"),
            ("MAX", "8 99 500 900000"),
            ("ONFULL", "ERROR GROW GROW WRAP"),
            ("ALPHABET", "01 IVX 1I 1-I 9876543210 0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
            ("SCRAMBLE", "correct-horse-battery"),
        ] {
            if random.u32(..4) == 0 {
                line += &format!(" {option} {}", pick(&mut random, values));
            }
        }
        let mut seen = HashMap::new();
        let months = ["2019-01", "2019-02", "2019-03", "2019-11", "2029-01", "2029-02", "2029-10", "2029-11"];
        match months.iter().all(|month| print_values(&mut caller, &format!("{line} AT {month}-01"), &mut seen)) {
            true => served += 1,
            false => refused += 1,
        }
    }
    assert!(served > 500 && refused > 300, "{served} served, {refused} refused");
}

#[test]
fn a_fiscal_quarters_prefix_lasts_for_its_period_and_never_returns() {
    let (mut caller, mut served) = (Caller::default(), 0);
    for template in
        ["%(fystart)%(fq)", "%(fyend2)%(fq)%m", "%(fystart)%(fq)%q", "%Y%(fq)", "%Y%(fq)%m", "%(year1)%(fq)"]
    {
        for fiscal in ["01-01", "04-01", "02-01", "04-06", "11-30", "12-31"] {
            let mut periods = HashMap::new();
            for date in (0..800).map(|day| NaiveDate::from_ymd_opt(2027, 1, 1).unwrap() + Days::new(day)) {
                let line = format!("{template} 1 -1 FISCAL {fiscal} AT {date}");
                if caller.prepare(&line).is_err() {
                    assert!(!template.starts_with("%(fy") && !["01-01", "04-01"].contains(&fiscal), "{line}");
                    break;
                }
                let (period, second) =
                    (*caller.series.period().unwrap(), date.and_time(Default::default()).and_utc().timestamp());
                assert!((period.start..period.end).contains(&second), "{line}");
                let is_first = periods.is_empty();
                match periods.insert(caller.series.prefix().to_vec(), period) {
                    Some(earlier) => assert_eq!(earlier, period, "{line}"),
                    None => assert!(is_first || period.start == second, "{line}"),
                }
            }
            served += usize::from(!periods.is_empty());
        }
    }
    assert_eq!(served, 28);
}

#[test]
fn a_style_changes_with_all_that_could_print_an_earlier_number_and_nothing_else() {
    let groups: &[&[&str]] = &[
        &["6 -1", "4 60 START 7 STEP 2 MAX 99 FORMAT %(n)%(luhn)", "0 -1 ONFULL GROW"],
        &["6 -1 ALPHABET ABC", "9 -1 ALPHABET ABC START 7 STEP 2 MAX 99"],
        &["6 -1 ALPHABET ACB"],
        &["6 -1 FORMAT %(letter)%(n)", "6 -1 FORMAT %(letter2)-%(n) ONFULL WRAP MAX 999999"],
        &["7 -1 FORMAT %(letter)%(n)"],
        &["6 -1 FORMAT %(letter)%(n) START 0"],
        &["6 -1 FORMAT %(letter)%(n) STEP 2"],
        &["6 -1 FORMAT %(letter)%(n) MAX 500"],
        &["6 -1 FORMAT %(letter)%(n) ALPHABET ABC"],
        &["6 -1 ?", "6 60 ? COUNT 5 EXACT ONFULL WRAP FORMAT X%(n)%(damm) ONCE t 9"],
        &["6 -1 ?2"],
        &["7 -1 ?"],
        &["6 -1 ? START 0"],
        &["6 -1 ? STEP 2"],
        &["6 -1 ? MAX 900000"],
        &["6 -1 ? ALPHABET 9876543210"],
        &["6 -1 ? FORMAT %(letter)%(n)"],
        &["6 -1 ? FORMAT %(letter2)%(n)"],
    ];
    let (mut caller, mut styles) = (Caller::default(), HashMap::new());
    for (group, lines) in groups.iter().enumerate() {
        for line in *lines {
            let style = caller.style(&format!("A {}", line.replace('?', SCRAMBLE)));
            assert_eq!(*styles.entry(style).or_insert(group), group, "{line}");
        }
    }
    assert_eq!((styles.len(), styles[&0]), (groups.len(), 0));
}

/// Ledgers and tokens hold these digests. The first fingerprint is the one that release 0.1.0 stores.
#[test]
fn what_is_stored_stays_the_same() {
    let styles = ["ALPHABET ABC", "FORMAT %(letter)%(n)", SCRAMBLE]
        .map(|option| Caller::default().style(&format!("A 6 -1 {option}")));
    assert_eq!(styles, [13345848608842087710, 14782265216388765059, 13481731566045755622]);

    let options = ["", "EXACT", "MAX 99", "ALPHABET ABC", SCRAMBLE];
    let fingerprint = |option| request(&format!("A%Y 6 60 TZ UTC ONCE t 60 {option}")).unwrap().fingerprint();
    assert_eq!(
        options.map(fingerprint).map(u64::from_be_bytes),
        [507814849666464744, 507814849666464744, 3027733168389035348, 4569740477572680046, 10970699076169738065]
    );
}

#[test]
fn the_warning_comes_at_80_percent_of_the_way_from_start_to_the_limit() {
    for (line, first_near_full) in [
        ("3 -1", 800),
        ("8 -1 START 5001 MAX 6000", 5800),
        ("2 -1 ALPHABET 01234 START 0", 19),
        ("1 -1 FORMAT %(letter)%(n) MAX 5", 104),
    ] {
        let sequence = Caller::default().prepare(&format!("A {line}")).unwrap().sequence;
        let shape = Shape { start: sequence.start, limit: sequence.limit(), ..Shape::UNKNOWN };
        assert_eq!((0..).find(|&value| shape.is_near_full(value)), Some(first_near_full), "{line}");
    }
    for line in ["A 0 -1", "A 19 -1", "A 3 -1 ONFULL GROW", "A 3 -1 MAX 9 ONFULL WRAP"] {
        let sequence = Caller::default().prepare(line).unwrap().sequence;
        assert_eq!(sequence.limit(), None, "{line}");
    }
}

#[test]
fn tenants_share_one_compiled_template_wherever_they_stand() {
    let mut caller = Caller::default();
    let first =
        caller.prepare("a/%Y/shop0/%m/z 1 -1 FORMAT %Y%m<%(n)>0").map(|_| std::ptr::from_ref(caller.series.calendar()));
    for tenant in 1..100 {
        let terms = caller
            .prepare(&format!("{tenant}/%Y/shop{tenant}/%m/{tenant} 1 -1 FORMAT %Y%m{tenant}<%(n)>{tenant}"))
            .unwrap();
        assert_eq!(caller.series.prefix(), format!("{tenant}/2027/shop{tenant}/01/{tenant}").as_bytes());
        assert_eq!(caller.next(&terms, UNUSED).unwrap().1, format!("202701{tenant}<1>{tenant}"));
        assert_eq!(Ok(std::ptr::from_ref(caller.series.calendar())), first);
    }
    // What a literal holds still counts, though the outline is cached.
    assert!(caller.prepare("%Y%-m/%-d 1 -1").is_ok() && caller.prepare("%Y%-m7%-d 1 -1").is_err());
}

#[test]
fn names_and_random_ids_are_not_taken_for_java_patterns() {
    const BASE62: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let (mut caller, mut random, base64) = (Caller::default(), Rng::with_seed(62), [BASE62, b"-_"].concat());
    let lower = BASE62[..36].to_ascii_lowercase();
    let ids =
        [(BASE62, 8), (BASE62, 22), (&base64, 21), (&BASE62[..36], 8), (&BASE62[..36], 26), (&lower, 7), (&lower, 25)];
    let mut tenants = Vec::new();
    for (alphabet, len) in ids {
        tenants.extend(
            (0..20_000).map(|_| (0..len).map(|_| char::from(*random.choice(alphabet).unwrap())).collect::<String>()),
        );
    }
    for stem in "sa to ji ti e mo du gu yu ta da te bu he mi swi summer co gra".split(' ') {
        for end in "mmy mmyy mmyyy mmyyyy yyy yyyy ddyy ddmm mmdd mmss mmyy-shop mmyy7 mmy-yy mm.dd".split(' ') {
            let name = format!("{stem}{end}");
            tenants.push(name[..1].to_uppercase() + &name[1..]);
            // In capitals, six letters read as in INVMMYYYY.
            tenants.extend((end != "mmyyyy").then(|| name.to_uppercase()));
            tenants.push(name);
        }
    }
    for tenant in tenants {
        for template in [format!("tenant:{tenant}:%Y"), format!("{tenant}%Y")] {
            assert_eq!(caller.prepare(&format!("{template} 4 -1")).err(), None);
        }
    }
}

#[test]
fn java_patterns_are_caught_after_any_usual_prefix() {
    let mut caller = Caller::default();
    let long = "yyyyMMdd yyMMdd yyyyMM YYYYMMDD YYMMDD yyyymmdd yymmdd ddMMyyyy ddMMyy MMddyy MMyyyy yyyy-MM-dd yy/MM/dd \
                dd.MM.yyyy yyyyMMddHHmmss yyyyMMddHHmmssSSS yyyyMMdd0 HHmmss ddMMMyy";
    for (prefixes, patterns) in [
        (" ORD SO- tenant:7: Order ord INVOICE_ 单", long),
        (" ORD SO- tenant:7: Order ord", "yyMM MMdd MMyy yy-MM HHmm"),
        (" ORD SO- tenant:7:", "yyyy YYYY yymm YYMM {yy} {yyyy}"),
    ] {
        for (prefix, pattern) in
            prefixes.split(' ').flat_map(|prefix| patterns.split_whitespace().map(move |pattern| (prefix, pattern)))
        {
            for suffix in ["", "-"] {
                let error = caller.prepare(&format!("{prefix}{pattern}{suffix} 4 -1")).err();
                assert!(error.is_some_and(|error| error.message.contains("Java")), "{prefix}{pattern}{suffix}");
            }
        }
    }
}
