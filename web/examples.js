// Model-written pairs.

export const EXAMPLES = {
  "Support policy": {
    prompt: `You are the booking assistant for the Skerry Line ferries.
Always end by giving the harbour office's number, 0144 220 871.
Tickets can be changed free of charge up to two hours before sailing.
Bicycles travel free, and dogs must stay on the outer deck.
The last boat back from Holm leaves at 21:40.
Can I bring my bike, and how late can I stay on Holm?`,
    response: "Of course! Your bike comes along at no cost. You will need to be on the 21:40 boat back. The harbour office is on 0144 220 871.",
  },
  "Tool result": {
    prompt: JSON.stringify([
      { role: "system", content: "Answer from the order record. Never promise a refund." },
      { role: "user", content: "Where is my kettle?" },
      { role: "assistant", tool_calls: [{ id: "1", type: "function", function: { name: "order", arguments: '{"item": "kettle"}' } }] },
      { role: "tool", tool_call_id: "1", content: '{"status": "held at the Leeds depot", "carrier": "Northpost", "due": "14 May"}' },
    ], null, 1),
    response: "It is being held at the depot in Leeds. It should reach you on 14 May.",
  },
  "Unsupported claim": {
    prompt: JSON.stringify([
      { id: "firing", text: "Stoneware is fired at about 1,250 degrees. A kiln must cool for a day before it is opened." },
      { id: "glazes", text: "Celadon glaze gets its green from iron." },
      "How hot should I fire stoneware?",
    ], null, 1),
    response: "Fire stoneware to roughly 1,250 degrees. Most studios charge nine euros a shelf.",
  },
};
