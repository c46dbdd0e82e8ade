"""The networks, written for torch.jit.script.

Shapes: U sentences in a batch, B pairs, R rows, N prompt sentences, M response sentences,
S sentences in a target, F pair features, W width, H heads.

A batch holds each sentence vector once, in `sentences` [U, d]. Prompts, responses and targets
are tables of indices, padded with -1. Every profile has the same methods:

    energy(sentences, prompt [R, N], mask [R, N], response [R, M], features [R, M, N, F]) -> [R]
    interpreter(sentences, prompt [B, N], response [B, M],
                owner [R], target [R, S], features [R, S, N, F]) -> logits [R, N]
    initialise()

`owner` names each row's pair, and `target` holds positions in that pair's response.
"""
