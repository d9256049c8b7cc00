// Package hashchain computes the prefix-cache block hashes of vLLM, and the page hashes of SGLang, bit for bit.
//
// Describe the engine with a [Config], and pass it to [New]. [Engine.Chain] then hashes a complete prompt,
// and a [Hasher] hashes tokens incrementally. Only full blocks have a hash. [Extras] contains a request's
// LoRA adapter, media, cache salt and prompt embeddings. A [Hash] converts to the integer in KV events and,
// with [Mooncake], to the block's key in a store.
//
// # Root hash
//
// vLLM starts every chain from the root hash NONE_HASH, which it derives from PYTHONHASHSEED once per process. By
// default this package also derives the root hash once per process: see [SharedRoot]. To match an engine whose
// environment differs from this process's, or several engines, set [Config.Root] from [SeededRoot] or [UnseededRoot].
//
// # Validation
//
// Profiles vllm-0.10.2, vllm-0.11.1 and vllm-0.19, and sglang-0.5 without a salt, are tested against the output of the
// engines' code. Profiles vllm-0.29 and vllm-0.31, lookahead and SGLang's salt are tested against rules derived from
// the source code of vLLM and SGLang. docs/hashes.md has the details.
package hashchain
