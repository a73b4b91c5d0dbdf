//! Working with a result of 20 MB: 170,000 orders.

use crate::{Bench, median, press, settle, timed};

impl Bench {
    pub(crate) fn results(&self) {
        println!(
            "\n| in a result of 170,000 rows, 20 MB | until it shows | then a key |\n|---|--:|--:|"
        );
        let screen = self.dashboard("", 14);
        screen.shows("report_0").keys("/report_0\r170000");
        for (name, keys, shown) in [
            ("the call", "\r", "ord_000003"),
            (
                "search for the last row",
                "\t\t/169999\r",
                "orders[169999].id",
            ),
            ("fold all", "z", "170,000 items"),
            ("table", "#", "of 170,000"),
            ("tokens by field", "%", "orders[*].notes"),
            (
                "first jq filter",
                "%|\x1b[200~.orders | length + 1\x1b[201~\r",
                "170001",
            ),
            ("next jq filter", "|1\r", "170011"),
        ] {
            settle(&screen, 1000);
            let time = timed(|| _ = screen.keys(keys).shows(shown));
            settle(&screen, 1000);
            let key = if keys == "\r" {
                String::new()
            } else {
                format!(
                    "{:.1} ms",
                    median((0..10).map(|_| press(&screen, "+")).collect())
                )
            };
            println!("| {name} | {time:.0} ms | {key} |");
        }
    }
}
