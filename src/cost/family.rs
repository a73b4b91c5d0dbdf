//! The model families, with every number that tells one from another. `docs/cost.md` gives the method and the error.

use super::{gemini, tokenizer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Claude47,
    Claude46,
    Gpt,
    Gemini,
}

/// Hundredths of a Claude token for each trait of an o200k token.
struct Weights {
    foreign: i64,
    foreign_wide_byte: i64,
    word: i64,
    word_sign: i64,
    word_one_capital: i64,
    word_each_capital: i64,
    word_long: i64,
    word_uncommon: i64,
    word_rare_long: i64,
    digits: i64,
    punctuation: i64,
    punctuation_newline: i64,
    punctuation_uncommon: i64,
    space: i64,
}

const CLAUDE_4_7: Weights = Weights {
    foreign: 169,
    foreign_wide_byte: -14,
    word: 107,
    word_sign: 62,
    word_one_capital: 118,
    word_each_capital: 27,
    word_long: 3,
    word_uncommon: 84,
    word_rare_long: 18,
    digits: 108,
    punctuation: 100,
    punctuation_newline: 89,
    punctuation_uncommon: 122,
    space: 103,
};

const CLAUDE_4_6: Weights = Weights {
    foreign: 170,
    foreign_wide_byte: -13,
    word: 109,
    word_sign: 68,
    word_one_capital: 45,
    word_each_capital: 5,
    word_long: -6,
    word_uncommon: 6,
    word_rare_long: 9,
    digits: 103,
    punctuation: 98,
    punctuation_newline: 125,
    punctuation_uncommon: 38,
    space: 92,
};

/// Gemini's vocabulary needs a few more tokens for a definition than o200k.
const GEMINI_PERCENT: usize = 103;

/// Ids rise as tokens get rarer.
const UNCOMMON_ID: u32 = 10_000;
const RARE_ID: u32 = 40_000;

impl Weights {
    fn weigh(&self, id: u32, token: &[u8]) -> i64 {
        let count = |is: fn(&u8) -> bool| token.iter().map(|byte| i64::from(is(byte))).sum::<i64>();
        let uncommon = i64::from(id >= UNCOMMON_ID);
        let letters = count(u8::is_ascii_alphabetic);
        if !token.is_ascii() {
            self.foreign + self.foreign_wide_byte * count(|byte| *byte >= 0xE0)
        } else if letters > 0 {
            let capitals = match count(u8::is_ascii_uppercase) {
                1 => self.word_one_capital,
                several => several * self.word_each_capital,
            };
            let per_letter = self.word_long + self.word_rare_long * i64::from(id >= RARE_ID);
            let signs = count(|byte| !byte.is_ascii_alphanumeric() && !byte.is_ascii_whitespace());
            self.word
                + self.word_sign * signs
                + capitals
                + per_letter * (letters - 3).max(0)
                + self.word_uncommon * uncommon
        } else if token.iter().any(u8::is_ascii_digit) {
            self.digits
        } else if token.iter().all(u8::is_ascii_whitespace) {
            self.space
        } else {
            self.punctuation
                + self.punctuation_newline * i64::from(token.contains(&b'\n'))
                + self.punctuation_uncommon * uncommon
        }
    }
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Claude47, Self::Claude46, Self::Gpt, Self::Gemini];

    pub fn names() -> Vec<&'static str> {
        Self::ALL.map(Self::name).into()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude47 => "claude-4.7",
            Self::Claude46 => "claude-4.6",
            Self::Gpt => "gpt",
            Self::Gemini => "gemini",
        }
    }

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }

    /// What the provider adds once to a request that has tools. Opus 5 stands for `claude-4.7`.
    pub fn preamble(self) -> usize {
        match self {
            Self::Claude47 => 286,
            Self::Claude46 => 497,
            Self::Gpt => 15,
            Self::Gemini => 0,
        }
    }

    /// What the provider adds to each definition's text.
    pub(super) fn per_tool(self) -> isize {
        match self {
            Self::Claude47 => 7,
            Self::Claude46 => 6,
            Self::Gpt => -1,
            Self::Gemini => 0,
        }
    }

    pub fn count(self, text: &str) -> usize {
        let weights = match self {
            Self::Claude47 => Some(&CLAUDE_4_7),
            Self::Claude46 => Some(&CLAUDE_4_6),
            Self::Gpt | Self::Gemini => None,
        };
        let mut hundredths = 0;
        tokenizer::encode(text, |id, token| {
            hundredths += weights.map_or(100, |weights| weights.weigh(id, token));
        });
        usize::try_from((hundredths + 50) / 100).unwrap_or(0)
    }

    /// The tokens of a definition's text.
    pub(super) fn count_definition(self, text: &str) -> usize {
        if self != Self::Gemini {
            return self.count(text);
        }
        let marks = [gemini::OPENING, gemini::QUOTE, gemini::CLOSING];
        let pieces = text
            .split(marks[0])
            .flat_map(|it| it.split(marks[1]))
            .flat_map(|it| it.split(marks[2]));
        let tokens = pieces.map(|piece| self.count(piece) + 1).sum::<usize>() - 1;
        (tokens * GEMINI_PERCENT + 50) / 100
    }

    /// An image costs by its size in pixels, after the provider has shrunk it.
    pub fn image(self, width: usize, height: usize) -> usize {
        let (width, height) = (width.max(1) as f64, height.max(1) as f64);
        let tiles = |scale: f64, side: f64| {
            ((width * scale / side).ceil() * (height * scale / side).ceil()) as usize
        };
        let fitting = |longest: f64| (longest / width.max(height)).min(1.0);
        let patches = |longest: f64, most: usize| {
            let scales = std::iter::successors(Some(fitting(longest)), |scale| Some(scale * 0.995));
            scales
                .map(|scale| tiles(scale, 28.0))
                .find(|count| *count <= most)
                .unwrap_or(most)
        };
        match self {
            Self::Claude47 => patches(2576.0, 4784),
            Self::Claude46 => patches(1568.0, 1568),
            Self::Gpt => 85 + 170 * tiles(fitting(2048.0).min(768.0 / width.min(height)), 512.0),
            Self::Gemini => 258 * tiles(1.0, 768.0),
        }
    }
}
