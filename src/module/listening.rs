//! What the module listens to only at times, since each subscription and filter slows the server's other commands.

use crate::host::Context;
use crate::host::events::{self, Listener, Topic};
use crate::host::filter::Filter;

/// Anything may be switched on at any time, but off only in `Event::Soon`.
#[derive(Default)]
pub struct Listening {
    topics: [bool; 3],
    filter: Option<Filter>,
}

impl Listening {
    pub fn set_topic<L: Listener>(&mut self, context: &Context, topic: Topic, listens: bool) {
        if std::mem::replace(&mut self.topics[topic as usize], listens) != listens {
            events::listen::<L>(context, topic, listens);
        }
    }

    pub fn set_filter<L: Listener>(&mut self, context: &Context, listens: bool) {
        if listens {
            self.filter.get_or_insert_with(|| Filter::new::<L>(context));
        } else if let Some(filter) = self.filter.take() {
            filter.remove(context);
        }
    }
}
