package trace

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// bytesPerToken is the mean token length of English text, used to estimate token counts without a tokenizer.
const bytesPerToken = 4

// writeMooncake writes the requests in order of time, with only the four fields that all load generators interpret
// identically. The hash ids are chained, and are numbered from 0.
func writeMooncake(ctx context.Context, reader *Reader, output io.Writer, target Target) ([]Warning, error) {
	reader.options.ReuseOutput = false
	traceLoader, traceWorkload, err := loadTrace(ctx, reader)
	if err != nil {
		return nil, err
	}
	warnings := traceLoader.listConversionWarnings(reader.options)
	arrivalMicros, err := traceLoader.findFixedArrivals(ctx, traceWorkload, target, &warnings)
	if err != nil {
		return nil, err
	}
	blockSize := cmp.Or(target.BlockSize, chooseMooncakeBlockSize(traceWorkload, traceLoader.summary))
	if target.OnBlockSize != nil {
		target.OnBlockSize(blockSize)
	}
	var numberer prefixNumberer
	keys, timeOrder := traceWorkload.Prefixes.NewKeys(1), traceWorkload.ComputeTimeOrder()
	slices.SortStableFunc(timeOrder, func(leftIndex, rightIndex int32) int {
		return cmp.Compare(arrivalMicros[leftIndex], arrivalMicros[rightIndex])
	})
	var record jsonwriter.Object
	for _, i := range timeOrder {
		request, path := &traceWorkload.Requests[i], keys.BuildPath(int(i))
		if request.PromptTokens == 0 {
			continue
		}
		promptTokens, outputTokens, blockLength := int64(request.PromptTokens), int64(request.OutputTokens), blockSize
		if timing := &traceLoader.timings[i]; timing.isBytes {
			promptTokens, blockLength = estimateTokens(promptTokens), blockSize*bytesPerToken
			if timing.hasReply { // otherwise outputTokens is already a token count
				outputTokens = estimateTokens(outputTokens)
			}
		}
		record.AddKey(format.FieldTimestamp).AddThousandths(arrivalMicros[i] - arrivalMicros[timeOrder[0]])
		record.AddKey(format.FieldInputLength).
			AddInt(promptTokens).
			AddKey(format.FieldOutputLength).
			AddInt(outputTokens).
			AddKey(format.FieldHashIDs).
			AddRaw("[")
		for startOffset := 0; startOffset < int(request.PromptTokens); startOffset += blockLength {
			// A hash id represents the entire prefix up to the last token of its block.
			record.AddSeparator(startOffset).AddUint(numberer.assignNumber(path,
				min(startOffset+blockLength, int(request.PromptTokens))-1))
		}
		if _, err := output.Write(record.AddRaw("]").FinishLine()); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	if target.Anonymize {
		warnings.Add(format.CodeNoEffect, "--anonymize has no effect, since the "+
			"Mooncake format never has text, tokens or names")
	}
	addMooncakeWarnings(&warnings, traceWorkload, traceLoader.summary, blockSize)
	return warnings, nil
}

func estimateTokens(byteCount int64) int64 { return (byteCount + bytesPerToken - 1) / bytesPerToken }

// chooseMooncakeBlockSize returns the trace's block size in tokens, at which no prefix sharing is lost.
func chooseMooncakeBlockSize(traceWorkload *workload.Workload, summary Summary) int {
	switch {
	case summary.LengthsOnly:
		return workload.DefaultTokensPerID
	case summary.Unit == format.UnitBytes:
		return max(traceWorkload.BlockSize/bytesPerToken, 1)
	}
	return traceWorkload.BlockSize
}

// findFixedArrivals returns an arrival time for each request, for a format that cannot express dependencies.
func (l *loader) findFixedArrivals(ctx context.Context, traceWorkload *workload.Workload, target Target,
	warnings *warningList) ([]int64, error) {
	arrivalMicros := make([]int64, len(traceWorkload.Requests))
	var untimedIndexes []int
	for i := range traceWorkload.Requests {
		request := &traceWorkload.Requests[i]
		arrivalMicros[i] = request.RecordedMicros
		if request.DependencyCount == 0 {
			arrivalMicros[i] = request.TimestampOrDelayMicros // spreadArrivals may have changed this time
		} else if !l.timings[i].hasTimestamp {
			untimedIndexes = append(untimedIndexes, i)
		}
	}
	isSpreadWarning := func(warning Warning) bool { return warning.Code == workload.CodeArrivalsSpread }
	if i := slices.IndexFunc(l.summary.Warnings, isSpreadWarning); i >= 0 {
		*warnings = append(*warnings, l.summary.Warnings[i])
	}
	if len(untimedIndexes) == 0 {
		return arrivalMicros, nil
	}
	if target.ReplayArrivals == nil {
		warnings.Add("arrivals_not_replayed", "the arrival times of %s with no timestamp assume a response time of "+
			"zero, which overstates the load; set Target.ReplayArrivals",
			humanize.FormatCount(len(untimedIndexes), "request"))
		return arrivalMicros, nil
	}
	replayedMicros, err := target.ReplayArrivals(ctx,
		workload.Wrap[Trace](traceWorkload, metadata{Summary: l.summary}))
	if err != nil {
		return nil, err
	}
	if len(replayedMicros) != len(arrivalMicros) {
		return nil, fmt.Errorf("Target.ReplayArrivals returned %d times for %d requests", len(replayedMicros),
			len(arrivalMicros))
	}
	for _, i := range untimedIndexes {
		arrivalMicros[i] = replayedMicros[i]
	}
	return arrivalMicros, nil
}

func addMooncakeWarnings(warnings *warningList, traceWorkload *workload.Workload, summary Summary, blockSize int) {
	var hasSessions, hasDependencies, hasPriorities, hasTokenIDs bool
	var emptyPromptCount, zeroOutputCount int
	for i := range traceWorkload.Requests {
		request := &traceWorkload.Requests[i]
		hasSessions = hasSessions || request.SessionID != ""
		hasDependencies = hasDependencies || request.DependencyCount > 0
		hasPriorities = hasPriorities || request.Priority != 0
		hasTokenIDs = hasTokenIDs || request.KnownTokens > 0 && request.TokensPerID == 0
		if request.PromptTokens == 0 {
			emptyPromptCount++
		} else if request.HasZeroOutput {
			zeroOutputCount++
		}
	}
	losses := []string{"request ids and input order"}
	addLoss := func(isLost bool, description string) {
		if isLost {
			losses = append(losses, description)
		}
	}
	addLoss(hasSessions, "sessions")
	addLoss(hasDependencies, "the dependencies between turns and on sub-agents, so that every request arrives at a "+
		"fixed time regardless of server latency")
	addLoss(hasPriorities, "priorities")
	addLoss(len(traceWorkload.ReplicaNames) > 0, "the recorded replica of each request")
	addLoss(summary.ReportedCachedTokens != nil, "the cached tokens that the server reported")
	addLoss(hasTokenIDs, "the token ids of prompts and replies")
	addLoss(!summary.LengthsOnly &&
		(hasTokenIDs && blockSize > 1 || chooseMooncakeBlockSize(traceWorkload, summary)%blockSize != 0),
		"prefix sharing that ends inside a block of "+humanize.FormatInt(blockSize)+" (see --block-size)")
	addLoss(summary.Unit == format.UnitBytes,
		"exact lengths, since text without --tokenizer is estimated at one token per four bytes")
	addLoss(summary.LengthsOnly, "the fact that reuse is unknown, since every prompt gets unique hash ids")
	addLoss(emptyPromptCount > 0, humanize.FormatCount(emptyPromptCount, "request")+" with an empty prompt")
	addLoss(zeroOutputCount > 0, humanize.FormatCount(zeroOutputCount, "output length")+" of 0, written as 1")
	warnings.Add("lost_in_conversion", "the Mooncake format loses: %s", strings.Join(losses, "; "))
	// The warnings about lengths in bytes do not apply, because the written lengths are in tokens.
	*warnings = slices.DeleteFunc(*warnings, func(warning Warning) bool {
		return warning.Code == "counted_in_bytes" || warning.Code == "mixed_units"
	})
	if blockSize != workload.DefaultTokensPerID {
		warnings.Add("block_size_not_stated", "the file does not state its block size, "+
			"so configure its reader with a block size of %d; in kvlens the flag is --trace-block-size", blockSize)
	}
}
