//! Check digits, against published values and against the standards' rules for verifying them.

use crate::harness::{Server, words};

#[test]
fn the_published_values_hold() {
    Server::start("").expect(
        "SEQNO.PEEK A 0 -1 START 7894 FORMAT %(n)%(luhn) => 78949
         SEQNO.PEEK A 0 -1 START 10614141123456789 FORMAT %(n)%(gs1) => 106141411234567897
         SEQNO.PEEK A 0 -1 START 47312482 FORMAT %(n)%(s10) => 473124829
         SEQNO.PEEK A 0 -1 START 4354111611551114 FORMAT %(n)%(mod97) => 435411161155111431
         SEQNO.PEEK A 0 -1 START 539007547034 FORMAT RF%(rf)%(n) => RF18539007547034
         SEQNO.PEEK A 10 -1 START 120270001 FORMAT %(n)%(be97) => 012027000189
         SEQNO.PEEK A 10 -1 START 120270001 FORMAT %(n)%(mod97) => 012027000125
         SEQNO.PEEK A 3 -1 START 97 FORMAT +++000/0000/%(n)%(be97)+++ => +++000/0000/09797+++
         SEQNO.PEEK A 0 -1 START 123456 FORMAT %(n)%(fi731) => 1234561
         SEQNO.PEEK A 0 -1 START 572 FORMAT %(n)%(damm) => 5724
         SEQNO.PEEK A 0 -1 START 236 FORMAT %(n)%(verhoeff) => 2363
         SEQNO.PEEK A 7 -1 START 1234002 FORMAT A12425GABC%(n)%(mod36) => A12425GABC1234002M
         SEQNO.PEEK A 2 -1 START 94 FORMAT X7-8.%(n)/%(luhn) => X7-8.94/9",
    );
}

fn digits(text: &str) -> Vec<u32> {
    text.chars().filter_map(|digit| digit.to_digit(10)).collect()
}

/// A receiver's test of the whole number. None works the check digit out, as the module does.
fn verifies(field: &str, number: &str) -> bool {
    let from_the_right = digits(number).into_iter().rev();
    match field {
        "luhn" => {
            let doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
            from_the_right.enumerate().map(|(at, digit)| [digit, doubled[digit as usize]][at % 2]).sum::<u32>() % 10
                == 0
        }
        "gs1" => {
            from_the_right.zip([1, 3].into_iter().cycle()).map(|(digit, weight)| digit * weight).sum::<u32>() % 10 == 0
        }
        "s10" => {
            let sum: u32 =
                digits(number).iter().zip([8, 6, 4, 2, 3, 5, 9, 7]).map(|(digit, weight)| digit * weight).sum();
            number.as_bytes()[8] == b"50987654321"[sum as usize % 11]
        }
        "be97" => {
            let (body, check) = (number[..10].parse::<i64>().unwrap(), number[10..].parse::<i64>().unwrap());
            (body - check) % 97 == 0 && (1..=97).contains(&check)
        }
        "fi731" => {
            let weights = [1].into_iter().chain([7, 3, 1].into_iter().cycle());
            from_the_right.zip(weights).map(|(digit, weight)| digit * weight).sum::<u32>() % 10 == 0
        }
        "mod36" => {
            let values = number.chars().map(|symbol| symbol.to_digit(36).unwrap());
            values.fold(18, |sum, value| (if sum == 0 { 36 } else { sum } * 2 % 37 + value) % 36) == 1
        }
        "mod97" => {
            number.parse::<u128>().unwrap() % 97 == 1 && (2..=98).contains(&(number.parse::<u128>().unwrap() % 100))
        }
        _ => {
            let moved = format!("{}{}", &number[4..], &number[..4]);
            let spelled: String = moved.chars().map(|symbol| symbol.to_digit(36).unwrap().to_string()).collect();
            verifies("mod97", &spelled)
        }
    }
}

#[test]
fn thousands_of_random_bodies_verify() {
    let (server, mut random) = (Server::start(""), fastrand::Rng::with_seed(7064));
    for field in ["luhn", "gs1", "s10", "mod97", "be97", "fi731", "mod36", "rf"] {
        let calls = (0..3000).map(|_| {
            let width = match field {
                "s10" => 8,
                "be97" => 10,
                _ => random.u32(1..=18),
            };
            let format = match field {
                "rf" => format!("RF%(rf){}1{}%(n)", random.alphanumeric(), random.alphanumeric()),
                "mod36" => format!("{}%(n)%(mod36)", random.alphanumeric()),
                _ => format!("%(n)%({field})"),
            };
            words(&format!("SEQNO.PEEK A {width} -1 START {} FORMAT {format}", random.u64(..10_u64.pow(width))))
        });
        for number in server.client().pipeline(calls) {
            assert!(verifies(field, &number), "{field}: {number}");
        }
    }
}

/// That is what these two are chosen for, and a wrong entry in their tables would spoil it.
#[test]
fn damm_and_verhoeff_catch_every_wrong_digit_and_every_swap_of_neighbours() {
    let server = Server::start("");
    for field in ["damm", "verhoeff"] {
        let reply = server.call(&format!("SEQNO.PEEK A 4 -1 START 0 COUNT 10000 FORMAT %(n)%({field})"));
        let valid: Vec<_> = reply.split(' ').map(digits).collect();
        let is_valid =
            |number: &[u32]| valid[number[..4].iter().fold(0, |sum, &digit| sum * 10 + digit as usize)] == number;
        for (number, at) in valid.iter().flat_map(|number| (0..4).map(move |at| (number, at))) {
            let mut slip = number.clone();
            slip.swap(at, at + 1);
            assert_eq!(is_valid(&slip), slip == *number, "{field}: {slip:?}");
            slip.clone_from(number);
            for digit in 0..10 {
                slip[at] = digit;
                assert_eq!(is_valid(&slip), slip == *number, "{field}: {slip:?}");
            }
        }
    }
}
