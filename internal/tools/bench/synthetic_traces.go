//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
)

// A traceRecord is one request in kvlens's native trace format.
type traceRecord struct {
	TimestampMillis float64 `json:"timestamp"`
	SessionID       string  `json:"session_id,omitempty"`
	Replica         string  `json:"replica,omitempty"`
	DelayMillis     float64 `json:"delay,omitempty"`
	Priority        int     `json:"priority,omitempty"`
	InputTokens     int     `json:"input_length,omitempty"`
	OutputTokens    int     `json:"output_length"`
	BlockSize       int     `json:"trace_block_size,omitempty"`
	HashIDs         []int   `json:"hash_ids,omitempty"`
	TokenIDs        []int   `json:"prompt_token_ids,omitempty"`
}

const (
	// defaultBlockSize is the number of tokens that a hash ID represents if a record has no BlockSize.
	defaultBlockSize = 512
	// largeBlockSize shortens the hash ID lists of long prompts. With defaultBlockSize, the size of a trace file would
	// be quadratic in its request count.
	largeBlockSize = 1 << 17
)

// A traceGenerator generates a worst-case trace for one part of kvlens. The simulated work is linear in size.
type traceGenerator struct {
	name string
	// maxSize is the larger of the two measured sizes.
	maxSize  int
	generate func(size int, random *rand.Rand) iter.Seq[traceRecord]
}

// writeSyntheticTrace writes the trace of generator at size, unless the file exists, and returns its path.
func (r *runner) writeSyntheticTrace(generator traceGenerator, size int) (string, error) {
	return r.ensureScratchFile(fmt.Sprintf("%s-%d.jsonl", generator.name, size), func(writer *bufio.Writer) error {
		encoder := json.NewEncoder(writer)
		for record := range generator.generate(size, rand.New(rand.NewPCG(1, 2))) {
			if err := encoder.Encode(record); err != nil {
				return err
			}
		}
		return nil
	})
}

// generateRecords yields newRecord(i) for each i from 0 to recordCount-1.
func generateRecords(recordCount int, newRecord func(i int) traceRecord) iter.Seq[traceRecord] {
	return func(yield func(traceRecord) bool) {
		for i := range recordCount {
			if !yield(newRecord(i)) {
				return
			}
		}
	}
}

// appendIDRange appends idCount consecutive IDs, starting at firstID.
func appendIDRange(ids []int, firstID, idCount int) []int {
	for i := range idCount {
		ids = append(ids, firstID+i)
	}
	return ids
}

func countBlocks(tokenCount, blockSize int) int { return (tokenCount + blockSize - 1) / blockSize }

// newDocumentRequest returns a request of three blocks: one of 16 system prompts, a document that about ten requests
// share, and a unique suffix.
func newDocumentRequest(requestIndex, requestCount int, random *rand.Rand) traceRecord {
	documentID := random.IntN(requestCount/10 + 1)
	return traceRecord{
		Priority:     random.IntN(8),
		InputTokens:  2*defaultBlockSize + 1 + random.IntN(defaultBlockSize),
		OutputTokens: 1 + random.IntN(32),
		HashIDs:      []int{documentID % 16, documentID, requestIndex},
	}
}

// burstTrace has size requests that all arrive at time 0.
var burstTrace = traceGenerator{"queued", 1_000_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
	return generateRecords(size, func(i int) traceRecord { return newDocumentRequest(i, size, random) })
}}

// highRateTrace has 2,000 requests a second, enough load for hundreds of replicas, in sessions of about four requests.
var highRateTrace = traceGenerator{"high-rate", 50_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
	return generateRecords(size, func(i int) traceRecord {
		record := newDocumentRequest(i, size, random)
		record.TimestampMillis = float64(i) / 2
		record.SessionID, record.Replica = fmt.Sprint(random.IntN(size/4+1)), fmt.Sprint(random.IntN(1000))
		return record
	})
}}

// truncatedSessionTrace is one session of size turns. Its prompt grows with each turn, and is truncated to its first
// 2,048 tokens whenever it exceeds the context length.
var truncatedSessionTrace = traceGenerator{"session", 100_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
	const prefixBlocks, contextTokens = 4, 64 * defaultBlockSize
	promptTokens, idOffset := prefixBlocks*defaultBlockSize, 0
	return generateRecords(size, func(int) traceRecord {
		promptTokens += 1 + random.IntN(defaultBlockSize)
		if promptTokens > contextTokens {
			promptTokens, idOffset = prefixBlocks*defaultBlockSize+1, idOffset+contextTokens
		}
		historyBlocks := countBlocks(promptTokens, defaultBlockSize) - prefixBlocks
		return traceRecord{
			SessionID: "s", DelayMillis: 100, InputTokens: promptTokens, OutputTokens: 1 + random.IntN(32),
			HashIDs: appendIDRange(appendIDRange(nil, 0, prefixBlocks), prefixBlocks+idOffset, historyBlocks),
		}
	})
}}

// growingSessionTrace is one session of size turns whose prompt is never truncated.
var growingSessionTrace = traceGenerator{"growing", 100_000, func(size int, _ *rand.Rand) iter.Seq[traceRecord] {
	return generateRecords(size, func(i int) traceRecord {
		promptTokens := 20 * (i + 1)
		return traceRecord{
			SessionID: "s", DelayMillis: 100, InputTokens: promptTokens, OutputTokens: 4,
			BlockSize: largeBlockSize, HashIDs: appendIDRange(nil, 0, countBlocks(promptTokens, largeBlockSize)),
		}
	})
}}

// prefixSplitTrace has size prompts, in random order, that are distinct prefixes of one long token sequence.
var prefixSplitTrace = traceGenerator{"splits", 100_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
	permutation := random.Perm(size)
	return generateRecords(size, func(i int) traceRecord {
		promptTokens := 20 * (permutation[i] + 1)
		return traceRecord{
			TimestampMillis: 100 * float64(i), InputTokens: promptTokens, OutputTokens: 4,
			BlockSize: largeBlockSize, HashIDs: appendIDRange(nil, 0, countBlocks(promptTokens, largeBlockSize)),
		}
	})
}}

// longPromptTrace has 2,000 prompts of size tokens. Each group of five prompts shares its first half.
var longPromptTrace = traceGenerator{"prompts", 1_000_000, func(size int, _ *rand.Rand) iter.Seq[traceRecord] {
	blockCount := countBlocks(size, defaultBlockSize)
	return generateRecords(2000, func(i int) traceRecord {
		ids := appendIDRange(nil, i/5*blockCount, blockCount/2)
		ids = appendIDRange(ids, (2000+i)*blockCount, blockCount-blockCount/2)
		return traceRecord{TimestampMillis: 1000 * float64(i), InputTokens: size, OutputTokens: 16, HashIDs: ids}
	})
}}

// literalPromptTrace has 20 prompts of size token IDs. Each diverges from the previous prompt at a random offset.
var literalPromptTrace = traceGenerator{
	"literal-prompts", 1_000_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
		tokenIDs := make([]int, size)
		return generateRecords(20, func(i int) traceRecord {
			for offset := min(i, 1) * random.IntN(size); offset < size; offset++ {
				tokenIDs[offset] = random.IntN(100_000)
			}
			return traceRecord{TimestampMillis: 1000 * float64(i), OutputTokens: 16, TokenIDs: tokenIDs}
		})
	},
}

// longOutputTrace has 50 requests with size output tokens each. Their total length exceeds the capacity of the block
// pool.
var longOutputTrace = traceGenerator{"outputs", 1_000_000, func(size int, _ *rand.Rand) iter.Seq[traceRecord] {
	return generateRecords(50, func(i int) traceRecord {
		return traceRecord{
			TimestampMillis: 1000 * float64(i), InputTokens: 2 * defaultBlockSize, OutputTokens: size,
			HashIDs: []int{0, 1 + i},
		}
	})
}}

// uniquePromptTrace has size requests, and no hash ID occurs twice.
var uniquePromptTrace = traceGenerator{"unshared", 200_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
	return generateRecords(size, func(i int) traceRecord {
		return traceRecord{
			TimestampMillis: 100 * float64(i), InputTokens: 8 * defaultBlockSize, OutputTokens: 1 + random.IntN(64),
			HashIDs: appendIDRange(nil, 8*i, 8),
		}
	})
}}

// identicalPromptTrace has size requests with the same prompt, of which hundreds run concurrently.
var identicalPromptTrace = traceGenerator{
	"identical", 200_000, func(size int, random *rand.Rand) iter.Seq[traceRecord] {
		return generateRecords(size, func(i int) traceRecord {
			return traceRecord{
				TimestampMillis: float64(i), InputTokens: 8 * defaultBlockSize, OutputTokens: 1 + random.IntN(64),
				HashIDs: appendIDRange(nil, 0, 8),
			}
		})
	},
}
