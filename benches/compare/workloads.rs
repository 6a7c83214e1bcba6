//! What is measured. `job.rs` explains the signs in a command.

use crate::job::Job;
use crate::rig::{REPLICA, Rig, Setup};

const NEXT: &str = include_str!("next.lua");
/// For where the module too moves the expiry on every call: a counter that is undated, or called less than once a second.
const RENEWING: &str = include_str!("renewing.lua");
pub const ENDLESS: &str = "return KEYS[1] .. string.format('%0' .. ARGV[1] .. 'd', redis.call('INCR', KEYS[1]))";
pub const MAIN: &str = "SEQNO.NEXT ORD%Y%m%d 10 86400";
pub const EXACT: &str = "SEQNO.NEXT INV%Y%m%d 10 86400 EXACT";
pub const TENANT: &str = "SEQNO.NEXT shop#:%Y%m%d 10 86400";
const MAIN_KEY: &str = "1 LUA20270102 10 86400";

/// The module first, then the script.
pub fn main_job(rig: &Rig) -> Vec<Job> {
    let mut jobs = vec![
        Job::new("seqno", MAIN),
        Job::new("Lua script", &format!("{} {MAIN_KEY}", rig.evalsha(NEXT))),
        Job::new("INCR + EXPIRE", "INCR OLD20270102;EXPIRE OLD20270102 86400"),
        Job::new("lock, INCR, unlock", "SET lock:? 1 NX PX 3000;INCR endless;DEL lock:?"),
        Job::new("bare INCR", "INCR BARE20270102"),
    ];
    if rig.server().call("COMMAND INFO INCREX") != "(nil)" {
        jobs.push(Job::new("INCREX", "INCREX EX20270102 EX 86400"));
    }
    jobs
}

pub struct Workload {
    pub name: &'static str,
    pub setup: Setup,
    pub templates: u64,
    /// How many numbers one call issues, on each side.
    numbers: [u64; 2],
    /// `$` in either side's commands calls that side's script.
    commands: [&'static str; 2],
    scripts: [&'static str; 2],
}

impl Workload {
    pub fn jobs(&self, rig: &Rig) -> [Job; 2] {
        [0, 1].map(|side| {
            let commands = self.commands[side].replace('$', &rig.evalsha(self.scripts[side]));
            Job::new(self.name, &commands).over(self.templates).issuing(self.numbers[side])
        })
    }

    const fn on(self, setup: Setup) -> Self {
        Self { setup, ..self }
    }

    const fn over(self, templates: u64) -> Self {
        Self { templates, ..self }
    }

    pub const fn script(self, script: &'static str) -> Self {
        Self { scripts: [self.scripts[0], script], ..self }
    }

    const fn issuing(self, numbers: [u64; 2]) -> Self {
        Self { numbers, ..self }
    }
}

pub const fn pair(name: &'static str, module: &'static str, lua: &'static str) -> Workload {
    let scripts = ["return redis.call('SEQNO.NEXT', KEYS[1], ARGV[1], ARGV[2])", NEXT];
    Workload { name, setup: Setup::Plain, templates: 1, numbers: [1, 1], commands: [module, lua], scripts }
}

/// Against the plain script, whose client has done the option's work for it.
pub const fn plain(name: &'static str, module: &'static str) -> Workload {
    pair(name, module, "$ 1 LUA20270102 10 86400")
}

pub const fn tenants(name: &'static str, templates: u64) -> Workload {
    pair(name, TENANT, "$ 1 lua#:20270102 10 86400").over(templates)
}

pub const fn ever_new(name: &'static str) -> Workload {
    pair(name, "SEQNO.NEXT shop?:%Y%m%d 10 86400", "$ 1 lua?:20270102 10 86400")
}

/// Each call raises a counter, and so must wait.
pub const SEED: Workload =
    pair("`SEQNO.SEED`, 50 callers", "SEQNO.SEED shop#:%Y%m%d ? 86400", "$ 1 lua#:20270102 ? 86400")
        .script(
            "local n = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), tonumber(ARGV[1])) \
             redis.call('SET', KEYS[1], n, 'EX', ARGV[2]) return tostring(n)",
        )
        .over(1000);

pub const ALL: &[Workload] = &[
    plain("1 template", MAIN),
    tenants("1,000 templates", 1000),
    tenants("10,000 templates", 10_000),
    tenants("100,000 templates", 100_000),
    tenants("1,000,000 templates", 1_000_000).script(RENEWING),
    pair("1,000,000 templates, no expiry", "SEQNO.NEXT shop#:%Y%m%d 10 -1", "$ 1 lua#:20270102 10")
        .script(ENDLESS)
        .over(1_000_000),
    pair("10,000 templates, tenant last", "SEQNO.NEXT %Y%m%d/shop#/ 10 86400", "$ 1 20270102/lua#/ 10 86400")
        .over(10_000),
    pair("10,000 templates, tenant between date fields", "SEQNO.NEXT %Y/shop#/%m 10 -1", "$ 1 2027/lua#/01 10 86400")
        .over(10_000),
    pair("100,000 templates, tenant between date fields", "SEQNO.NEXT %Y/shop#/%m 10 -1", "$ 1 2027/lua#/01 10 86400")
        .over(100_000),
    ever_new("a new counter on every call"),
    ever_new("a new counter on every call, one replica").on(REPLICA),
    pair("per-second template", "SEQNO.NEXT P%Y%m%d%H%M%S 10 60", "$ 1 L20270102153045 10 60"),
    pair("undated template with a ttl", "SEQNO.NEXT order 10 86400", "$ 1 lua 10 86400").script(RENEWING),
    pair("200-byte template", "SEQNO.NEXT ~M:%Y%m%d 10 86400", "$ 1 ~L:20270102 10 86400"),
    pair("300 zones", "SEQNO.NEXT shop#:%Y%m%d 10 86400 TZ @", "$ 1 lua#:20270102 10 86400").over(300),
    pair("inside `MULTI`", "MULTI;SEQNO.NEXT ORD%Y%m%d 10 86400;EXEC", "MULTI;$ 1 LUA20270102 10 86400;EXEC"),
    plain("inside Lua", "$ 1 ORD%Y%m%d 10 86400"),
    plain("cluster mode", MAIN).on(Setup::Cluster),
    plain("AOF", MAIN).on(Setup::Aof),
    plain("one replica", MAIN).on(REPLICA),
    plain("`TZ`", "SEQNO.NEXT ORD%Y%m%d 10 86400 TZ America/New_York"),
    plain("`AT`", "SEQNO.NEXT ORD%Y%m%d 10 -1 AT 2027-03-31"),
    plain("`DAYSTART`", "SEQNO.NEXT ORD%Y%m%d 10 86400 DAYSTART 04:00"),
    plain("`FISCAL`", "SEQNO.NEXT INV/%(fystart)/ 10 -1 FISCAL 04-01"),
    plain("`FORMAT`", "SEQNO.NEXT pay:%F 10 86400 FORMAT %Y%m%d%H%M%S%(n)"),
    plain("`FORMAT` with milliseconds", "SEQNO.NEXT pay:%F 10 86400 FORMAT %Y%m%d%H%M%S%3f%(n)"),
    plain("`FORMAT` with `%(luhn)`", "SEQNO.NEXT card 15 -1 FORMAT %(n)%(luhn)"),
    plain("`FORMAT` with `%(gs1)`", "SEQNO.NEXT sscc 9 -1 FORMAT 10614141%(n)%(gs1)"),
    plain("`FORMAT` with `%(s10)`", "SEQNO.NEXT parcel 8 -1 FORMAT AA%(n)%(s10)GB"),
    plain("`FORMAT` with `%(mod97)`", "SEQNO.NEXT ref 12 -1 FORMAT %(n)%(mod97)"),
    plain("`FORMAT` with `%(rf)`", "SEQNO.NEXT ref 12 -1 FORMAT RF%(rf)%(n)"),
    plain("`FORMAT` with `%(be97)`", "SEQNO.NEXT ref 10 -1 FORMAT %(n)%(be97)"),
    plain("`FORMAT` with `%(fi731)`", "SEQNO.NEXT ref 12 -1 FORMAT %(n)%(fi731)"),
    plain("`FORMAT` with `%(damm)`", "SEQNO.NEXT ref 12 -1 FORMAT %(n)%(damm)"),
    plain("`FORMAT` with `%(verhoeff)`", "SEQNO.NEXT ref 12 -1 FORMAT %(n)%(verhoeff)"),
    plain("`FORMAT` with `%(mod36)`", "SEQNO.NEXT ref 12 -1 FORMAT AB%(n)%(mod36)"),
    plain("`FORMAT` with `%(letter2)`", "SEQNO.NEXT plate 6 -1 FORMAT %(letter2)%(n)"),
    plain("`FORMAT` with `%(roman)`", "SEQNO.NEXT letter:%Y 10 -1 FORMAT %(n)/%(roman)/%Y"),
    plain("`%(year1)` and `%(monthletter)`", "SEQNO.NEXT LOT%(year1)%(monthletter)- 10 -1"),
    plain("`%(year+543)` and `%^b`", "SEQNO.NEXT PO%(year+543)/%^b/ 10 -1"),
    plain("`%(fq)`", "SEQNO.NEXT G%(fystart)-Q%(fq)- 10 -1 FISCAL 04-01"),
    plain("`MAX`", "SEQNO.NEXT ORD%Y%m%d 10 86400 MAX 5000000000"),
    plain("`ALPHABET`", "SEQNO.NEXT ORD%Y%m%d 10 86400 ALPHABET 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    plain("`SCRAMBLE`", "SEQNO.NEXT ORD%Y%m%d 10 86400 SCRAMBLE only-for-the-benchmark"),
    plain(
        "`SCRAMBLE` with `ALPHABET`",
        "SEQNO.NEXT ORD%Y%m%d 6 86400 ALPHABET 23456789ABCDEFGHJKLMNPQRSTUVWXYZ SCRAMBLE only-for-the-benchmark",
    ),
    plain("`START` and `STEP`", "SEQNO.NEXT ORD%Y%m%d 10 86400 START 2 STEP 2"),
    plain("`ONFULL WRAP`", "SEQNO.NEXT stan 4 -1 ONFULL WRAP"),
    plain("`COUNT 1000`, against 1,000 script calls", "SEQNO.NEXT ORD%Y%m%d 10 86400 COUNT 1000").issuing([1000, 1]),
    pair(
        "`COUNT 1000`, against a batch script",
        "SEQNO.NEXT ORD%Y%m%d 10 86400 COUNT 1000",
        "$ 1 LUA20270102 10 86400 1000",
    )
    .script(include_str!("batch.lua"))
    .issuing([1000, 1000]),
    pair("`ONCE`", "SEQNO.NEXT ORD%Y%m%d 10 86400 ONCE order-? 600", "$ 2 LUA20270102 once:ORD:order-? 10 86400 600")
        .script(include_str!("once.lua")),
    pair(
        "`ONCE`, replayed",
        "SEQNO.NEXT ORD%Y%m%d 10 86400 ONCE order-# 600",
        "$ 2 LUA20270102 once:ORD:order-# 10 86400 600",
    )
    .script(include_str!("once.lua"))
    .over(1000),
    plain("`SEQNO.PEEK`", "SEQNO.PEEK ORD%Y%m%d 10 86400")
        .script("return KEYS[1] .. string.format('%0' .. ARGV[1] .. 'd', (redis.call('GET', KEYS[1]) or 0) + 1)"),
    pair(
        "`SEQNO.INFO`",
        "SEQNO.INFO ORD%Y%m%d",
        "$ 1 LUA20270102 2027-01-02T00:00:00+00:00 2027-01-03T00:00:00+00:00 UTC",
    )
    .script(
        "return {'key', KEYS[1], 'last', redis.call('GET', KEYS[1]), 'ceiling', false, 'period-start', ARGV[1], \
         'period-end', ARGV[2], 'expires-at', redis.call('EXPIRETIME', KEYS[1]), 'timezone', ARGV[3], \
         'limit', false, 'skipped-from', false, 'skipped-to', false, 'skipped-at', false}",
    ),
    pair("`SEQNO.RESET`", "SEQNO.RESET ORD%Y%m%d", "$ 1 LUA20270102").script("return redis.call('DEL', KEYS[1])"),
];
