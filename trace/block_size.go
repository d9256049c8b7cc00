package trace

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A blockSizeChecker determines the number of tokens per hash id, and validates the id count of each request against
// the prompt length. An incorrect block size would otherwise cause no error.
type blockSizeChecker struct {
	optionBlockSize   int // Options.TraceBlockSize, or 0
	traceBlockSize    int // the block size in the trace's records, or 0
	inferredBlockSize int // the block size inferred from the hash id counts, or 0
	formatBlockSize   int // Format.DefaultBlockSize, or 0
	hasHashIDs        bool
	// blockSizeField, if set, is the field in which the format always specifies the block size. optionBlockSize is then
	// ignored.
	blockSizeField string

	allowsMissingIDs       bool
	surplusIDs, missingIDs idMismatches

	requestCount int
	// fittingSizes is the range of block sizes that match the hash id counts of all requestCount requests.
	fittingSizes blockSizeRange
	// surplusFitCounts[n] counts the requests with too many hash ids whose id count matches the block size 2^n.
	surplusFitCounts [32]int
	// isFinal is set once the reader has returned requests with hash ids, after which the block size cannot change.
	isFinal bool
}

// idMismatches counts the requests with too many hash ids, or with too few hash ids.
type idMismatches struct {
	requestCount  int
	example       string
	firstPosition infile.Position
}

func (m *idMismatches) addRequest(request *format.DecodedRequest) {
	m.requestCount++
	if m.requestCount == 1 {
		m.firstPosition = request.Position
		m.example = fmt.Sprintf("%s has %d for %s", humanize.QuoteInput(request.ID), len(request.HashIDs),
			humanize.FormatCount(request.CountIdentifiedTokens(), "token"))
	}
}

func (c *blockSizeChecker) defaultBlockSize() int {
	return cmp.Or(c.formatBlockSize, workload.DefaultTokensPerID)
}

func (c *blockSizeChecker) blockSize() int {
	return cmp.Or(c.traceBlockSize, c.optionBlockSize, c.inferredBlockSize, c.defaultBlockSize())
}

// checkRequest validates the hash ids of decodedRequest, and sets decodedRequest.TraceBlockSize, which is 0 for a
// prompt without hash ids.
func (c *blockSizeChecker) checkRequest(decodedRequest *format.DecodedRequest) error {
	request, position := &decodedRequest.Request, decodedRequest.Position
	if traceBlockSize := request.TraceBlockSize; traceBlockSize != 0 && traceBlockSize != c.traceBlockSize {
		if c.optionBlockSize != 0 && traceBlockSize != c.optionBlockSize && c.blockSizeField == "" {
			return format.FatalError{
				Cause: position.Errorf(format.FieldBlockSize,
					"is %d, but --trace-block-size is %d; remove the flag, also from any config file, "+
						"or set it to the same value",
					traceBlockSize, c.optionBlockSize),
			}
		}
		if c.traceBlockSize != 0 || c.hasHashIDs && traceBlockSize != c.blockSize() {
			return position.Errorf(cmp.Or(c.blockSizeField, format.FieldBlockSize),
				"is %d, but earlier lines were read with %d; specify the same value on every line",
				traceBlockSize, c.blockSize())
		}
		c.traceBlockSize = traceBlockSize
	}
	request.TraceBlockSize = 0
	if !decodedRequest.HasHashIDs {
		return nil
	}
	c.hasHashIDs = true
	blockSize := c.blockSize()
	request.TraceBlockSize = blockSize
	idCount, requiredIDCount := len(request.HashIDs), (request.CountIdentifiedTokens()+blockSize-1)/blockSize
	sizes := findFittingSizes(idCount, request.CountIdentifiedTokens())
	fittingSizes := sizes
	if c.requestCount > 0 {
		fittingSizes = sizes.intersect(c.fittingSizes)
	}
	switch {
	case idCount < requiredIDCount && c.allowsMissingIDs:
		c.missingIDs.addRequest(decodedRequest)
		request.PrivateTokens = request.InputLength - idCount*blockSize
	case idCount < requiredIDCount:
		return position.Errorf(format.FieldHashIDs,
			"has too few ids: %s at %d tokens per id require %d, but there are %d; %s",
			humanize.FormatCount(request.CountIdentifiedTokens(), "token"), blockSize, requiredIDCount, idCount,
			c.suggestBlockSize(fittingSizes, "add the missing ids, or specify --allow-missing-ids"))
	case idCount > requiredIDCount:
		c.surplusIDs.addRequest(decodedRequest)
		if powerOfTwo, ok := sizes.findPowerOfTwo(); ok {
			c.surplusFitCounts[bits.TrailingZeros(uint(powerOfTwo))]++
		}
	}
	c.requestCount, c.fittingSizes = c.requestCount+1, fittingSizes
	return nil
}

// isUnresolved reports whether later requests can still make inferBlockSize select a block size below defaultBlockSize.
func (c *blockSizeChecker) isUnresolved() bool {
	if c.isFinal || c.requestCount == 0 || c.traceBlockSize != 0 || c.optionBlockSize != 0 {
		return false
	}
	blockSize, ok := c.fittingSizes.findPowerOfTwo()
	return ok && blockSize < c.defaultBlockSize()
}

// inferBlockSize sets the block size of requests to the power of two that fits every request, if some requests have too
// many ids for defaultBlockSize.
func (c *blockSizeChecker) inferBlockSize(requests *format.Buffer) {
	if c.isUnresolved() && c.surplusIDs.requestCount > 0 {
		// A request with two or more ids fits at most one power of two.
		c.inferredBlockSize, _ = c.fittingSizes.findPowerOfTwo()
		c.surplusIDs = idMismatches{}
		for request := range requests.All() {
			if request.BlockSize != 0 {
				request.BlockSize = int32(c.inferredBlockSize)
			}
		}
	}
	c.isFinal = c.requestCount > 0
}

// checkSurplusIDs returns an error if defaultBlockSize is used and more than half of the requests have too many hash
// ids.
func (c *blockSizeChecker) checkSurplusIDs() error {
	if c.traceBlockSize != 0 || c.optionBlockSize != 0 || 2*c.surplusIDs.requestCount <= c.requestCount {
		return nil
	}
	hint := "set --trace-block-size to the number of tokens per id"
	if suggestion := c.fittingSizes.formatSuggestion(); suggestion != "" {
		hint = suggestion
	} else if fitCount := slices.Max(c.surplusFitCounts[:]); fitCount > 0 {
		hint += fmt.Sprintf(" (%d fits %s of the requests with too many ids), "+
			"and --allow-missing-ids if other requests then have too few ids",
			1<<slices.Index(c.surplusFitCounts[:], fitCount), humanize.FormatInt(fitCount))
	}
	return c.surplusIDs.firstPosition.Errorf(
		format.FieldHashIDs,
		"has too many ids at %d tokens per id, as in %s of %s, and no power of two fits every request; %s",
		c.blockSize(),
		humanize.FormatInt(c.surplusIDs.requestCount),
		humanize.FormatCount(c.requestCount, "request"),
		hint,
	)
}

func (c *blockSizeChecker) addWarnings(warnings *warningList) {
	if c.optionBlockSize != 0 && c.optionBlockSize != c.blockSize() {
		warnings.Add("trace_block_size_ignored",
			"--trace-block-size %d is ignored, since the trace specifies %s per hash id", c.optionBlockSize,
			humanize.FormatCount(c.blockSize(), "token"))
	}
	if c.inferredBlockSize != 0 {
		warnings.Add("trace_block_size_inferred", "assumed --trace-block-size %d: requests have too many hash ids "+
			"for the default block size, and this is the power of two that fits every request", c.inferredBlockSize)
	}
	const messageFormat = "in %s there are %s hash ids than the prompt requires at %d tokens per id: %s; %s"
	if mismatches := c.surplusIDs; mismatches.requestCount > 0 {
		warnings.Add(
			"too_many_hash_ids",
			messageFormat,
			humanize.FormatCount(mismatches.requestCount, "request"),
			"more",
			c.blockSize(),
			mismatches.example,
			c.suggestBlockSize(c.fittingSizes, "the extra ids are ignored"),
		)
	}
	if mismatches := c.missingIDs; mismatches.requestCount > 0 {
		warnings.Add(
			"too_few_hash_ids",
			messageFormat,
			humanize.FormatCount(mismatches.requestCount, "request"),
			"fewer",
			c.blockSize(),
			mismatches.example,
			c.suggestBlockSize(c.fittingSizes, "the tokens without an id are treated as unshared"),
		)
	}
}

// suggestBlockSize prepends a suggestion of sizes to alternativeHint, unless sizes is empty or traceBlockSize is set.
func (c *blockSizeChecker) suggestBlockSize(sizes blockSizeRange, alternativeHint string) string {
	if suggestion := sizes.formatSuggestion(); suggestion != "" && c.traceBlockSize == 0 {
		return suggestion + "; otherwise " + alternativeHint
	}
	return alternativeHint
}
