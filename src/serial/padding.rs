//! Refuses patterns in which two parts of varying length run together, and so print two numbers alike.
//!
//! Such a part ends for sure at a character of a kind that neither it nor anything since can print. Until one has
//! come, no other part may vary in length.

use super::alphabet::Kinds;
use super::check::Check;
use super::error::{Error, Result, invalid};
use super::pattern::{Gap, Pattern, Piece, Placeholder};

#[derive(Clone, Copy)]
pub struct Counter {
    pub kinds: Kinds,
    pub is_padded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unpadded {
    Field,
    Counter,
}

enum Part {
    /// Prints every one of these kinds.
    Text(Kinds),
    /// Prints some of these kinds.
    Field(Kinds, Option<Unpadded>),
}

/// The `counter` stands at `%(n)`, or else at the end. A template that only names a key has none.
pub fn check<'a>(
    pattern: &Pattern,
    mut literals: impl Iterator<Item = &'a [u8]>,
    counter: Option<Counter>,
    argument: &str,
) -> Result<()> {
    let counter =
        || counter.map(|counter| Part::Field(counter.kinds, (!counter.is_padded).then_some(Unpadded::Counter)));
    let parts = pattern.pieces.iter().filter_map(|piece| match piece {
        Piece::Constant(text) => Some(Part::Text(Kinds::of(text))),
        Piece::Date(field) => Some(Part::Field(field.kinds(), field.is_unpadded().then_some(Unpadded::Field))),
        Piece::Gap(Gap::Literal) => literals.next().map(|text| Part::Text(Kinds::of(text))),
        Piece::Gap(Gap::Placeholder(placeholder)) => match placeholder {
            Placeholder::Counter => counter(),
            Placeholder::Letters(_) => Some(Part::Field(Kinds::LETTER, None)),
            Placeholder::Check(Check::Mod36) => Some(Part::Field(Kinds::DIGIT | Kinds::LETTER, None)),
            Placeholder::Check(_) => Some(Part::Field(Kinds::DIGIT, None)),
        },
    });

    // The part whose end is not yet sure, and the kinds from its start on.
    let mut open: Option<(Unpadded, Kinds)> = None;
    for part in parts.chain(counter().filter(|_| pattern.placeholders().next().is_none())) {
        open = match (part, open) {
            (Part::Text(text), _) => open.filter(|(_, kinds)| kinds.contains(text)),
            (Part::Field(field, unpadded), Some((first, kinds))) if kinds.intersects(field) => match unpadded {
                // A counter that is printed twice has one length.
                Some(second) if [first, second].contains(&Unpadded::Field) => {
                    return Err(clash(first, second, argument));
                }
                _ => Some((first, kinds | field)),
            },
            (Part::Field(field, unpadded), _) => unpadded.map(|unpadded| (unpadded, field)),
        };
    }
    Ok(())
}

fn clash(first: Unpadded, second: Unpadded, argument: &str) -> Error {
    if first == second {
        invalid!(
            "{argument} runs unpadded fields together, so 11 January and 1 November would print alike: \
             pad them, as in %m%d, or put a separator between them"
        )
    } else {
        invalid!(
            "an unpadded field, like %-d or %(roman), runs into a counter with width 0 or ONFULL GROW, so two numbers \
             could print alike: pad one of them, or put a separator between them that the counter cannot print"
        )
    }
}
