//! Whether two written times are each the time of their own call, or the same distance from it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use regex::{Captures, Regex};

use crate::event::Time;
use crate::protocol::text::pattern;
use crate::session::Call;

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// A server's clock differs a little from ours.
const CLOCK_SLACK: i64 = 2 * SECOND;
/// It differs by about as much in both runs, so a distance needs less slack.
const DISTANCE_SLACK: i64 = SECOND / 2;
/// Further from the call than this, a date in the past or a bare number has moved with the clock by chance.
const MAX_DISTANCE: i64 = 400 * DAY;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// When a call was under way.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: Time,
    end: Time,
}

impl Span {
    pub(super) fn between(start: Time, end: Time) -> Self {
        Self { start, end }
    }

    pub(super) fn of(call: &Call) -> Self {
        Self {
            start: call.started,
            end: call.ended.unwrap_or(call.started),
        }
    }
}

/// The pattern of a time. Groups whose names differ only in a final digit mean the same.
pub(super) fn spellings() -> String {
    let month = r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
    let weekday = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? +)?";
    let dates = [
        r"(?<year1>(?:19|20)\d\d)(?:[-/._]|年)(?<month1>\d\d?)(?:[-/._]|月)(?<day1>\d\d?)(?:日)?"
            .to_owned(),
        r"(?<year2>20\d\d)(?<month2>0[1-9]|1[0-2])(?<day2>[0-3]\d)".to_owned(),
        r"(?<either1>\d\d?)[-/.](?<other1>\d\d?)[-/.](?<year3>(?:19|20)\d\d)".to_owned(),
        r"(?<either2>\d\d?)/(?<other2>\d\d?)/(?<year4>\d\d)".to_owned(),
        format!(r"(?<name1>{month})\.? +(?<day3>\d\d?)(?:st|nd|rd|th)?(?:,? (?<year5>\d{{4}}))?"),
        format!(
            r"(?<day4>\d\d?)(?:st|nd|rd|th|\.)?[ /-](?<name2>{month})(?:\.?,?[ /-](?<year6>\d{{4}}))?"
        ),
    ];
    let clock = |n: u8, hour: &str, between: &str| {
        format!(
            r"(?<hour{n}>{hour}){between}(?<minute{n}>[0-5]\d)(?:{between}(?<second{n}>[0-6]\d)(?<fraction{n}>[.,_-]\d{{1,9}})?)?(?:(?: |\xE2\x80\xAF)?(?<half{n}>[AaPp][Mm]))?(?<zone{n}>Z| ?(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?| ?[+-]\d\d:?\d\d|[+-]\d\d)?"
        )
        .replace(r"\xE2\x80\xAF", "\u{202f}")
    };
    // `ctime` and `date` put the year last.
    let year_last = r" (?:[A-Z]{3,4} )?(?<year7>20\d\d)";
    // Go adds the seconds since the program started.
    let monotonic = r" [A-Z]{3,4} m=[+-]\d+\.\d+";
    let after_date = format!(
        r"(?:(?:[T_:-]|,? +|,? at )?{}(?:{year_last}|{monotonic})?)?",
        clock(1, r"[0-2]?\d", "[:._-]?")
    );
    let epoch = r"(?<epoch>1\d{18}|1\d{15}|1\d{12}(?:\.\d+)?|1\d{9}(?:\.\d+)?)";
    let python = concat!(
        r"datetime\.date(?:time)?\((?<year8>\d{4}), (?<month8>\d\d?), (?<day8>\d\d?)",
        r"(?:, (?<hour8>\d\d?), (?<minute8>\d\d?)(?:, (?<second8>\d\d?)(?<fraction8>, \d{1,6})?)?)?"
    );
    format!(
        "{epoch}|{python}|{weekday}(?:{}){after_date}|{}",
        dates.join("|"),
        clock(2, r"[0-2]?\d", ":")
    )
}

static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?-u)^(?:{})$", spellings())));

/// One way to read a written time.
#[derive(Clone, Copy)]
struct Reading {
    /// The year, if it is given, the month and the day.
    date: Option<(Option<i16>, i8, i8)>,
    /// Microseconds since midnight or, for an epoch number, since 1970.
    clock: Option<i64>,
    /// The smallest step that the spelling shows.
    unit: i64,
    offset: Option<Offset>,
    is_epoch: bool,
}

struct Written {
    /// What must stay the same, since another format is a difference.
    spelling: String,
    /// Two where day and month could be either way round.
    readings: Vec<Reading>,
}

fn group_match<'a>(found: &Captures<'a>, name: &str) -> Option<regex::Match<'a>> {
    (1..=8).find_map(|number| found.name(&format!("{name}{number}")))
}

fn group<'a>(found: &Captures<'a>, name: &str) -> Option<&'a str> {
    group_match(found, name).map(|group| group.as_str())
}

fn number<T: std::str::FromStr>(found: &Captures<'_>, name: &str) -> Option<T> {
    group(found, name)?.parse().ok()
}

fn offset_of(zone: &str) -> Option<Offset> {
    let Some((before, digits)) = zone.split_once(['+', '-']) else {
        return Some(Offset::UTC);
    };
    let digits = digits.replace(':', "");
    let (hours, minutes) = digits.split_at(if digits.len() > 2 {
        digits.len() - 2
    } else {
        digits.len()
    });
    let seconds = hours.parse::<i32>().ok()? * 3600 + minutes.parse::<i32>().unwrap_or(0) * 60;
    Offset::from_seconds(if zone[before.len()..].starts_with('-') {
        -seconds
    } else {
        seconds
    })
    .ok()
}

/// The text with a name in place of each number, such as `YYYY-MM-DDThh:mm:ssZ`.
fn spelling_of(text: &str, found: &Captures<'_>) -> String {
    // A fraction is left out when it is zero, and a zone changes with the season.
    const PARTS: [(&str, &str); 12] = [
        ("year", "YYYY"),
        ("month", "MM"),
        ("name", "Mon"),
        ("day", "DD"),
        ("either", "NN"),
        ("other", "NN"),
        ("hour", "hh"),
        ("minute", "mm"),
        ("second", "ss"),
        ("fraction", ""),
        ("half", "AM"),
        ("zone", "Z"),
    ];
    let mut parts: Vec<_> = PARTS
        .iter()
        .filter_map(|(name, label)| Some((group_match(found, name)?.range(), *label)))
        .collect();
    parts.sort_by_key(|(range, _)| range.start);
    // The letters between the parts are a weekday or the end of an ordinal, which change with the day.
    let steady = |between: &str| match between {
        "T" => between.to_owned(),
        _ => between.replace(|letter: char| letter.is_ascii_alphanumeric(), ""),
    };
    let (mut spelling, mut done) = (String::new(), 0);
    for (range, label) in parts {
        spelling += &steady(&text[done..range.start]);
        spelling += if label == "YYYY" {
            &label[..range.len()]
        } else {
            label
        };
        done = range.end;
    }
    spelling.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// How a time is written. Two times of one format have the same spelling.
pub(super) fn spelling(text: &str) -> Option<String> {
    parse(text).map(|written| written.spelling)
}

fn parse(text: &str) -> Option<Written> {
    let found = TIME.captures(text)?;
    if found.name("epoch").is_some() {
        let clock = Some(text[..10].parse::<i64>().ok()? * SECOND);
        let reading = Reading {
            date: None,
            clock,
            unit: SECOND,
            offset: Some(Offset::UTC),
            is_epoch: true,
        };
        let unit = match text.split('.').next()?.len() {
            10 => "seconds",
            13 => "milliseconds",
            16 => "microseconds",
            _ => "nanoseconds",
        };
        return Some(Written {
            spelling: format!("epoch {unit}"),
            readings: vec![reading],
        });
    }
    let hour = number::<i64>(&found, "hour").map(|hour| match group(&found, "half") {
        Some(half) => {
            hour % 12
                + if half.eq_ignore_ascii_case("pm") {
                    12
                } else {
                    0
                }
        }
        None => hour,
    });
    let (minute, second) = (
        number::<i64>(&found, "minute"),
        number::<i64>(&found, "second"),
    );
    let clock = hour
        .zip(minute)
        .map(|(hour, minute)| ((hour * 60 + minute) * 60 + second.unwrap_or(0)) * SECOND);
    let unit = match (clock, second) {
        (None, _) => DAY,
        (Some(_), None) => 60 * SECOND,
        (Some(_), Some(_)) => SECOND,
    };
    let year =
        number::<i16>(&found, "year").map(|year| if year < 100 { 2000 + year } else { year });
    let named = group(&found, "name").and_then(|name| {
        (1..)
            .zip(MONTHS)
            .find(|(_, it)| name[..3].eq_ignore_ascii_case(it))
    });
    let month = number(&found, "month").or(named.map(|(month, _)| month));
    let dates = match (
        month.zip(number(&found, "day")),
        number(&found, "either").zip(number(&found, "other")),
    ) {
        (Some((month, day)), _) => vec![Some((year, month, day))],
        (_, Some((either, other))) => {
            vec![Some((year, either, other)), Some((year, other, either))]
        }
        _ => vec![None],
    };
    let offset = group(&found, "zone").and_then(offset_of);
    let spelling = spelling_of(text, &found);
    let readings = dates
        .into_iter()
        .map(|date| Reading {
            date,
            clock,
            unit,
            offset,
            is_epoch: false,
        })
        .collect();
    Some(Written { spelling, readings })
}

impl Reading {
    /// How many of its units it may be from its call, in the zone that it names or else in `zone`.
    fn distance(self, span: Span, zone: &TimeZone, slack: i64) -> Option<RangeInclusive<i64>> {
        let offset = self
            .offset
            .unwrap_or_else(|| zone.to_offset(span.start.timestamp()));
        let shift = i64::from(offset.seconds()) * SECOND;
        let midnight = match self.date {
            _ if self.is_epoch => 0,
            Some((year, month, day)) => {
                let year =
                    year.unwrap_or_else(|| offset.to_datetime(span.start.timestamp()).year());
                Offset::UTC
                    .to_timestamp(Date::new(year, month, day).ok()?.into())
                    .ok()?
                    .as_microsecond()
            }
            None => (span.start.0 + shift).div_euclid(DAY) * DAY,
        };
        let units = |time: i64| time.div_euclid(self.unit);
        let written = units(midnight + self.clock.unwrap_or(0));
        Some(
            written - units(span.end.0 + shift + slack)
                ..=written - units(span.start.0 + shift - slack),
        )
    }

    /// Without a year, `3:15` may be a song's length, so only the call's own time counts.
    fn has_distance(self) -> bool {
        self.is_epoch || matches!(self.date, Some((Some(_), ..)))
    }
}

pub(super) fn follow_their_calls(
    old: &str,
    new: &str,
    spans: [Span; 2],
    local_zone: Option<&TimeZone>,
) -> bool {
    let (Some(old), Some(new)) = (parse(old), parse(new)) else {
        return false;
    };
    let utc = TimeZone::UTC;
    let zones: Vec<&TimeZone> = local_zone.into_iter().chain([&utc]).collect();
    let agree = |(old, new): (&Reading, &Reading)| {
        // The start of today, or nine o'clock tomorrow, is a date with a fixed time on it.
        let as_date = |reading: &Reading| Reading {
            clock: None,
            unit: DAY,
            ..*reading
        };
        let is_date = old.clock == new.clock && old.date.is_some() && old.date != new.date;
        readings_agree([*old, *new], spans, &zones)
            || is_date && readings_agree([as_date(old), as_date(new)], spans, &zones)
    };
    old.spelling == new.spelling && old.readings.iter().zip(&new.readings).any(agree)
}

fn readings_agree(
    [old, new]: [Reading; 2],
    [old_span, new_span]: [Span; 2],
    zones: &[&TimeZone],
) -> bool {
    let is_own = |reading: Reading, span: Span| {
        zones.iter().any(|zone| {
            reading
                .distance(span, zone, CLOCK_SLACK)
                .is_some_and(|units| units.contains(&0))
        })
    };
    let is_as_far = |zone: &&TimeZone| {
        let (Some(then), Some(now)) = (
            old.distance(old_span, zone, DISTANCE_SLACK),
            new.distance(new_span, zone, DISTANCE_SLACK),
        ) else {
            return false;
        };
        let distance = then.start() * old.unit;
        let is_plausible = distance > -MAX_DISTANCE && (!old.is_epoch || distance < MAX_DISTANCE);
        is_plausible && then.start() <= now.end() && now.start() <= then.end()
    };
    is_own(old, old_span) && is_own(new, new_span)
        || old.has_distance() && zones.iter().any(is_as_far)
}

/// For a time that is seen in one run only: how many seconds it is from its call, if it follows its call at all.
///
/// A fixed time is some distance from the call too, so only a round distance that is shown to the second counts.
pub(super) fn from_its_call(text: &str, span: Span, local_zone: Option<&TimeZone>) -> Option<i64> {
    const MINUTE: i64 = 60 * SECOND;
    let (readings, utc) = (parse(text)?.readings, TimeZone::UTC);
    let in_zones = || {
        readings.iter().flat_map(|reading| {
            local_zone
                .into_iter()
                .chain([&utc])
                .map(move |zone| (*reading, zone))
        })
    };
    if in_zones().any(|(reading, zone)| {
        reading
            .distance(span, zone, CLOCK_SLACK)
            .is_some_and(|units| units.contains(&0))
    }) {
        return Some(0);
    }
    let call = Span {
        start: Time(span.start.0.max(span.end.0 - 2 * SECOND)),
        ..span
    };
    in_zones()
        .filter(|(reading, _)| reading.has_distance() && reading.unit <= SECOND)
        .find_map(|(reading, zone)| {
            let units = reading.distance(call, zone, DISTANCE_SLACK)?;
            let (nearest, farthest) = (units.start() * reading.unit, units.end() * reading.unit);
            let step = if farthest.abs() <= DAY + MINUTE {
                5 * MINUTE
            } else {
                DAY
            };
            let round = farthest.div_euclid(step) * step;
            (round >= nearest && round.abs() <= 366 * DAY).then_some(round / SECOND)
        })
}

#[cfg(test)]
mod tests {
    use jiff::{Timestamp, ToSpan};

    use super::super::words::{WordKind, split};
    use super::*;

    const FORMATS: [&str; 24] = [
        "%Y-%m-%d %H:%M:%S.123456789 +0000 UTC m=+0.%S1",
        "datetime.datetime(%Y, %-m, %-d, %-H, %-M, %-S, 1500",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S%.3f+00:00",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M:%S",
        "%Y%m%d_%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%SZ",
        "%Y-%m-%d_%H-%M-%S",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %Y %H:%M:%S GMT+0000",
        "%a %b %e %H:%M:%S %Y",
        "%a %b %e %H:%M:%S UTC %Y",
        "%A, %B %-d, %Y at %-I:%M %p",
        "%-m/%-d/%Y, %-I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%-d %B %Y",
        "%m/%d/%y",
        "%Y年%-m月%-d日",
        "%s",
        "%s123",
    ];

    fn passes(format: &str, shown: [Timestamp; 2], calls: [Timestamp; 2]) -> bool {
        let [old, new] = shown.map(|time| format!("at {}.", time.strftime(format)));
        let time_in = |text: &str| {
            split(text)
                .iter()
                .find(|word| word.kind == WordKind::Time)
                .map(|word| word.text.to_owned())
        };
        let spans = calls.map(|time| Span {
            start: Time(time.as_microsecond()),
            end: Time(time.as_microsecond()),
        });
        assert_eq!(
            time_in(&old).map(|time| format!("at {time}.")).as_ref(),
            Some(&old)
        );
        follow_their_calls(
            &time_in(&old).unwrap(),
            &time_in(&new).unwrap(),
            spans,
            None,
        )
    }

    #[test]
    fn the_time_of_the_call_and_a_fixed_distance_pass_in_every_spelling_and_nothing_else_does() {
        let recorded: Timestamp = "2026-12-31T09:05:07Z".parse().unwrap();
        let calls = [recorded, recorded + 72.hours() + 11.minutes()];
        for format in FORMATS {
            assert!(passes(format, calls, calls), "{format}");
            assert!(
                passes(format, calls.map(|time| time + 48.hours()), calls),
                "{format} later"
            );
            assert!(
                !passes(format, [calls[0], calls[1] + 24.hours()], calls),
                "{format} moved"
            );
            assert!(
                !passes(format, [recorded, recorded + 24.hours()], [recorded; 2]),
                "{format} on one day"
            );
        }
    }

    #[test]
    fn another_format_and_a_length_of_time_are_differences() {
        let at = |text: &str| Time(text.parse::<Timestamp>().unwrap().as_microsecond());
        let spans = ["2026-12-31T09:05:07Z", "2026-12-31T09:06:07Z"].map(|it| Span {
            start: at(it),
            end: at(it),
        });
        assert!(follow_their_calls("09:05:07", "09:06:07", spans, None));
        assert!(!follow_their_calls("3:15", "3:16", spans, None));
        assert!(!follow_their_calls(
            "2026-12-31T09:05:07Z",
            "2026-12-31T09:06:07",
            spans,
            None
        ));
    }
}
