//! Tests against real servers, a file for each concern. `REDIS_SERVER` names the server to use.

mod harness;

mod acl;
mod calendar;
mod chaos;
mod check_digits;
mod cluster;
mod crashes;
mod disk_trouble;
mod documents;
mod failovers;
mod faults;
mod garbage;
mod handover;
mod issuing;
mod ledger_file;
mod load;
mod loading;
mod long;
mod looking;
mod marks;
mod monitoring;
mod numbering;
mod once;
mod options;
mod properties;
mod protocol;
mod refusals;
mod replication;
mod runbooks;
mod scramble;
mod stale;
mod stream;
mod styles;
mod trial;
mod version_1;
