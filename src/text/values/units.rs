//! Units, currencies and magnitudes, by the words and signs that name them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Mass,
    Length,
    Volume,
    Duration,
    Data,
    Power,
    Celsius,
    Fahrenheit,
    Percent,
    Money(Currency),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub kind: Kind,
    /// In the first unit of its kind.
    size: f64,
}

/// A sign such as `$` stands for several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Currency {
    iso: iso_currency::Currency,
    is_by_sign: bool,
}

/// A plural in -s is found by its singular.
const UNITS: &[(Kind, f64, &str)] = &[
    (Kind::Mass, 1.0, "g gram gramme gramm gramo"),
    (Kind::Mass, 1e-6, "mcg µg μg microgram"),
    (Kind::Mass, 1e-3, "mg milligram"),
    (Kind::Mass, 1e3, "kg kilo kilogram kilogramm"),
    (Kind::Mass, 1e6, "tonne"),
    (Kind::Mass, 453.592_37, "lb pound"),
    (Kind::Mass, 28.349_523, "oz ounce"),
    (Kind::Length, 1.0, "m metre meter metro mètre"),
    (Kind::Length, 1e-3, "mm millimetre millimeter"),
    (Kind::Length, 1e-2, "cm centimetre centimeter"),
    (Kind::Length, 1e3, "km kilometre kilometer"),
    (Kind::Length, 0.0254, "inch inches"),
    (Kind::Length, 0.3048, "ft foot feet"),
    (Kind::Length, 1609.344, "mi mile"),
    (Kind::Volume, 1.0, "l litre liter litro"),
    (Kind::Volume, 1e-3, "ml millilitre milliliter"),
    (Kind::Volume, 3.785_412, "gal gallon"),
    (Kind::Duration, 1.0, "s sec second sekunden segundo seconde"),
    (Kind::Duration, 1e-3, "ms millisecond"),
    (Kind::Duration, 60.0, "m min minute minuten minuto"),
    (Kind::Duration, 3600.0, "h hr hour stunde stunden hora heure"),
    (Kind::Duration, 86_400.0, "day tag tage tagen día dia jour"),
    (Kind::Duration, 604_800.0, "week woche wochen semana semaine"),
    (Kind::Duration, 2_629_800.0, "month monat monate monaten mes meses mois"),
    (Kind::Duration, 31_557_600.0, "yr year jahr jahre jahren año ano ans"),
    (Kind::Data, 1.0, "byte"),
    (Kind::Data, 1e3, "kb kilobyte"),
    (Kind::Data, 1e6, "mb megabyte"),
    (Kind::Data, 1e9, "gb gigabyte"),
    (Kind::Data, 1e12, "tb terabyte"),
    (Kind::Data, 1_048_576.0, "mib"),
    (Kind::Data, 1_073_741_824.0, "gib"),
    (Kind::Power, 1.0, "w watt"),
    (Kind::Power, 1e3, "kw kilowatt"),
    (Kind::Celsius, 1.0, "°c celsius"),
    (Kind::Fahrenheit, 1.0, "°f fahrenheit"),
    (Kind::Percent, 1.0, "% percent prozent"),
];

/// Each with the code of one currency that it may stand for.
const SIGNS: [(&str, &str); 7] = [
    ("USD", "$ dollar dólar dólares"),
    ("EUR", "€ euro"),
    ("GBP", "£ pound"),
    ("JPY", "¥ yen yuan 円 元"),
    ("INR", "₹ rupee"),
    ("KRW", "₩"),
    ("CHF", "franc franken"),
];

/// Each with its words, and the letters that stand for it right after a number.
const MAGNITUDES: [(f64, &str, &str); 5] = [
    (1e3, "thousand tausend", "k"),
    (1e4, "万", ""),
    (1e6, "million millionen millón millones milhões mio", "m mn"),
    (1e9, "billion bn milliard milliarde milliarden", "b"),
    (1e12, "trillion", ""),
];

fn is_among(word: &str, names: &str) -> bool {
    let singular = word.strip_suffix('s').filter(|it| it.len() > 1);
    names.split(' ').any(|it| it == word || Some(it) == singular)
}

pub fn magnitude(word: &str, is_joined: bool) -> Option<f64> {
    let word = word.to_lowercase();
    let is_named = |(_, words, letters): &&(f64, &str, &str)| {
        !word.is_empty() && (is_among(&word, words) || is_joined && is_among(&word, letters))
    };
    MAGNITUDES.iter().find(is_named).map(|it| it.0)
}

/// All that the word may mean after a number.
pub fn named(word: &str) -> Vec<Unit> {
    let lowered = word.to_lowercase().replace(' ', "");
    let units = UNITS.iter().filter(|(_, _, names)| is_among(&lowered, names));
    let units = units.map(|&(kind, size, _)| Unit { kind, size });
    units.chain(Currency::named(word).map(Currency::unit)).collect()
}

impl Unit {
    /// So many of `other`, in this unit.
    pub fn convert(self, number: f64, other: Self) -> Option<f64> {
        match (self.kind, other.kind) {
            (Kind::Money(own), Kind::Money(theirs)) => own.may_be(&theirs).then_some(number),
            (Kind::Celsius, Kind::Fahrenheit) => Some((number - 32.0) / 1.8),
            (Kind::Fahrenheit, Kind::Celsius) => Some(number * 1.8 + 32.0),
            (own, theirs) => (own == theirs).then(|| number * other.size / self.size),
        }
    }
}

impl Currency {
    /// By a sign, a word or its code. Many codes are words too, so most count only in capitals.
    pub fn named(word: &str) -> Option<Self> {
        let lowered = word.to_lowercase();
        let by_sign = SIGNS.iter().find(|(_, names)| is_among(&lowered, names));
        let common = SIGNS.iter().find(|(code, _)| code.eq_ignore_ascii_case(word));
        let code = by_sign.or(common).map_or(word, |it| it.0);
        let iso = iso_currency::Currency::from_code(code)?;
        Some(Self { iso, is_by_sign: by_sign.is_some() })
    }

    /// One that stands before a number, and how many bytes that is.
    pub fn at_the_end_of(text: &str) -> Option<(Self, usize)> {
        let trimmed = text.strip_suffix(' ').unwrap_or(text);
        let last = &trimmed[trimmed.char_indices().next_back()?.0..];
        let code = trimmed.rsplit(|it: char| !it.is_ascii_alphabetic()).next()?;
        let name = if code.len() == 3 { code } else { last };
        let is_taken = trimmed[..trimmed.len() - name.len()].trim_end().ends_with(char::is_numeric);
        let currency = Self::named(name).filter(|_| !is_taken || trimmed.len() == text.len())?;
        Some((currency, name.len() + text.len() - trimmed.len()))
    }

    pub fn unit(self) -> Unit {
        Unit { kind: Kind::Money(self), size: 1.0 }
    }

    pub fn may_be(&self, other: &Self) -> bool {
        let last_sign = |it: &Self| it.iso.symbol().to_string().chars().next_back();
        self.iso == other.iso
            || (self.is_by_sign || other.is_by_sign) && last_sign(self) == last_sign(other)
    }
}
