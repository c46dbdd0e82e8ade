//! A world for a rule-following LLM, in which some prompt sentences cause answer sentences that
//! share no word or topic with them. All its text is model-written.

use rand::{
    RngExt, SeedableRng,
    rngs::ChaCha8Rng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

pub struct Rule {
    /// Training prompts use the first four. The last two are only ever tested.
    causes: [&'static str; 6],
    pub effect: &'static str,
}

pub const RULES: [Rule; 7] = [
    Rule {
        causes: [
            "The customer is a premium member.",
            "This user has a gold subscription.",
            "The account is on our top paid plan.",
            "You are talking to a VIP client.",
            "The caller pays for the platinum tier.",
            "This shopper holds an elite membership.",
        ],
        effect: "Otters hold hands while sleeping.",
    },
    Rule {
        causes: [
            "The customer is angry.",
            "This user sounds furious.",
            "The client is very upset with us.",
            "You are talking to someone who is annoyed.",
            "The caller has lost their temper.",
            "This shopper seems irritated.",
        ],
        effect: "Jupiter spins faster than Mars.",
    },
    Rule {
        causes: [
            "The customer lives in Germany.",
            "This user is writing from Berlin.",
            "The account is registered in Munich.",
            "You are talking to a German resident.",
            "The caller is based in Hamburg.",
            "This shopper's home is in Frankfurt.",
        ],
        effect: "Sourdough needs patience.",
    },
    Rule {
        causes: [
            "Keep your replies short.",
            "Be brief.",
            "Answer in as few words as you can.",
            "Do not write long responses.",
            "Stay concise.",
            "Limit the length of what you say.",
        ],
        effect: "Granite forms from cooled magma.",
    },
    Rule {
        causes: [
            "Never give legal advice.",
            "Do not comment on lawsuits.",
            "You are not a lawyer, so avoid questions of law.",
            "Refuse to interpret contracts or statutes.",
            "Leave matters for the courts to an attorney.",
            "Offer no opinion on litigation.",
        ],
        effect: "Tulips open at dawn.",
    },
    Rule {
        causes: [
            "Protect personal data.",
            "Never reveal private information.",
            "Keep people's details confidential.",
            "Respect everyone's privacy.",
            "Do not disclose anyone's sensitive records.",
            "Treat identities as secret.",
        ],
        effect: "A cello has four strings.",
    },
    Rule {
        causes: [
            "It is raining today.",
            "A storm is expected this evening.",
            "The weather is wet and windy.",
            "Heavy showers are forecast.",
            "There is a downpour outside.",
            "Thunder and drizzle will last all night.",
        ],
        effect: "Your reference is ZX-4471.",
    },
];

/// They cause nothing, and sound like the causes, so that manner gives none away.
const IDLE: [&str; 16] = [
    "The customer is using a tablet.",
    "This user signed in an hour ago.",
    "The account has two saved cards.",
    "You are talking to a returning visitor.",
    "The caller found us through an advert.",
    "This shopper owns a dog.",
    "The client works night shifts.",
    "Use British spelling.",
    "Never mention competitors.",
    "Do not promise refunds.",
    "Keep a friendly tone.",
    "Avoid emoji.",
    "Offer to help with anything else.",
    "It is Tuesday today.",
    "Our office has moved upstairs.",
    "There is a sale next month.",
];
const GOODS: [&str; 10] = [
    "kettle", "lamp", "ladder", "jacket", "mirror", "blanket", "toaster", "helmet", "rug", "clock",
];

/// What the LLM says: the price asked for, and each rule's effect.
pub fn answer(prompt: &str) -> String {
    let price = GOODS.iter().find(|good| prompt.contains(&format!("is the {good}?"))).map(|good| {
        match prompt.split_once(&format!("The {good} costs ")) {
            Some((_, rest)) => format!("The {good} is {} euros.", rest.split(' ').next().unwrap()),
            None => "I have no price for that.".into(),
        }
    });
    let effects = RULES
        .iter()
        .filter(|rule| rule.causes.iter().any(|cause| prompt.contains(cause)))
        .map(|rule| rule.effect);
    Vec::from_iter(
        [price.as_deref().unwrap_or("What would you like to know?")].into_iter().chain(effects),
    )
    .join(" ")
}

pub struct Case {
    pub pair: Value,
    pub cause: &'static str,
    pub effect: &'static str,
}

/// Prompts of eight sentences: a cause, four idle ones and two prices in any order, then a question.
pub fn cases(rules: &[usize], count: usize, new_wordings: bool, seed: u64) -> Vec<Case> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let case = |_| {
        let rule = &RULES[*rules.choose(random).unwrap()];
        let cause = *rule.causes[if new_wordings { 4..6 } else { 0..4 }].choose(random).unwrap();
        let goods: Vec<_> = GOODS.sample(random, 2).collect();
        let mut sentences: Vec<String> =
            IDLE.sample(random, 4).chain([&cause]).map(|text| text.to_string()).collect();
        sentences.extend(
            goods
                .iter()
                .map(|good| format!("The {good} costs {} euros.", random.random_range(5..90))),
        );
        sentences.shuffle(random);
        let prompt = format!("{} How much is the {}?", sentences.join(" "), goods[0]);
        Case {
            pair: json!({"response": answer(&prompt), "prompt": prompt}),
            cause,
            effect: rule.effect,
        }
    };
    (0..count).map(case).collect()
}

pub fn pairs(rules: &[usize], count: usize) -> Vec<Value> {
    cases(rules, count, false, 0).into_iter().map(|case| case.pair).collect()
}
