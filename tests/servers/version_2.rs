//! What release 0.2.0 stored opens whole: the ledger and a token of a cluster's node that lost power during a call.

use std::fs;

use crate::harness::{Server, cluster_node, library, wait_until};

const TOKEN: &[u8] = b"\xd2\xc2\x2b\x7b\xdc\x48\x78\xf2\x03\x00A07\x00\x00\
    \x96\x9a\xba\xf1\xea\xde\xf1\xae\xc7\x01\x00\x01A\x0e\x01\x8a\x88\xfc\xf0\xda\x68\x80\x9f\x49";

#[test]
fn a_stored_ledger_and_token_keep_their_marks_skips_and_claim() {
    let mut node = Server::new("");
    node.library = None;
    let mut node = cluster_node(node);
    node.expect("CLUSTER ADDSLOTSRANGE 0 16383 => OK");
    let wait_until_up = |node: &Server| wait_until("the node serves", || node.call("EXISTS A") == "0");
    wait_until_up(&node);
    node.client().raw(&[&b"SET"[..], b"seqno:once:1{A}:t", TOKEN]);
    node.stop();
    // The zeros at its end are left out of the stored copy.
    let mut stored = include_bytes!("ledger-v2.bin").to_vec();
    stored.resize(64 << 10, 0);
    fs::write(node.ledger(), stored).unwrap();
    node.library = Some(library());
    node.run();
    wait_until_up(&node);

    node.expect(
        "SEQNO.NEXT endless 0 -1 => endless9000000011
         SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000013
         SEQNO.NEXT unseen%Y- 2 -1 => unseen2027-11
         SEQNO.NEXT idle 3 3600 START 10 STEP 10 EXACT => idle120
         SEQNO.NEXT H%m 4 -1 => -ERR counter 'H01{H%m}' has run with another ALPHABET*
         SEQNO.NEXT H%m 4 -1 ALPHABET 0123456789ABCDEF MAX 4000 => H01000C
         SEQNO.NEXT A 2 600 START 7 => A08
         SEQNO.NEXT A 2 600 START 7 ONCE t 600 => A07",
    );
}
