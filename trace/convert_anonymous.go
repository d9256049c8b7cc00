package trace

import (
	"context"
	"encoding/binary"
	"io"
	"strconv"

	"lukechampine.com/blake3"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// writeAnonymous writes a native trace in which no value is derived from any text, token or name, so that a guess of
// the original content cannot be confirmed.
func writeAnonymous(ctx context.Context, reader *Reader, output io.Writer, blockSize int) ([]Warning, error) {
	reader.options.ReuseOutput = false
	traceLoader, traceWorkload, err := loadTrace(ctx, reader)
	if err != nil {
		return nil, err
	}
	warnings := traceLoader.listConversionWarnings(reader.options)
	if blockSize != 0 && traceLoader.summary.LengthsOnly {
		warnings.Add(format.CodeNoEffect, "--block-size has no effect, since the trace has only lengths")
	}
	if blockSize == 0 {
		blockSize = traceWorkload.BlockSize
	}
	dependencyIDs := make([][]string, len(traceWorkload.Requests))
	sessionIDs := make([]string, len(traceWorkload.Requests))
	for i := range traceWorkload.Requests {
		for _, dependentIndex := range traceWorkload.Requests[i].Dependents {
			dependencyIDs[dependentIndex] = append(dependencyIDs[dependentIndex], strconv.Itoa(i))
		}
		if request := &traceWorkload.Requests[i]; request.PreviousIndex >= 0 {
			sessionIDs[i] = sessionIDs[request.PreviousIndex]
		} else if request.SessionID != "" {
			sessionIDs[i] = "s" + strconv.Itoa(i)
		}
	}

	var numberer prefixNumberer
	var hashIDs []uint64
	writer, keys := NewWriter(output), traceWorkload.Prefixes.NewKeys(blockSize)
	startMicros := traceWorkload.Requests[traceWorkload.ComputeTimeOrder()[0]].RecordedMicros
	salt := computeSalt(traceWorkload, startMicros)
	findReplicaIndex := traceWorkload.NewReplicaLookup(len(traceWorkload.ReplicaNames))
	for i := range traceWorkload.Requests {
		source := &traceWorkload.Requests[i]
		anonymousRequest := anonymizeRequest(source, i)
		anonymousRequest.SessionID = sessionIDs[i]
		anonymousRequest.After = dependencyIDs[i]
		anonymousRequest.Bytes = traceLoader.timings[i].isBytes
		// HasTimestamp stays false for a dependent request without a timestamp, because a computed timestamp would be
		// read as a recorded timestamp.
		anonymousRequest.HasTimestamp = traceLoader.timestampCount > 0 &&
			(source.DependencyCount == 0 || traceLoader.timings[i].hasTimestamp)
		anonymousRequest.TimestampMicros = source.RecordedMicros - startMicros
		anonymousRequest.TimestampResolutionMicros = traceLoader.spreadMicros
		if source.ParentIndex >= 0 {
			anonymousRequest.ParentSessionID = sessionIDs[source.ParentIndex]
		}
		if replicaIndex := findReplicaIndex(i); replicaIndex >= 0 {
			anonymousRequest.Replica = strconv.Itoa(replicaIndex)
		}
		if source.KnownTokens > 0 || source.TokensPerID > 0 {
			path := keys.BuildPath(i)
			for hashIDs = hashIDs[:0]; len(hashIDs) < int(source.KnownTokens)/blockSize; {
				hashIDs = append(hashIDs, salt+numberer.assignNumber(path, len(hashIDs)))
			}
			anonymousRequest.HashIDs = hashIDs
			anonymousRequest.TraceBlockSize = blockSize
			anonymousRequest.PrivateTokens = anonymousRequest.InputLength - len(hashIDs)*blockSize
		}
		if err := writer.writeRequest(&anonymousRequest); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	warnings.Add("lost_in_conversion", "the anonymous trace keeps lengths, the intervals between requests, sessions, "+
		"priorities, replicas and which blocks of %s are equal. It has no replies, so a replay of it may have fewer "+
		"cache hits", humanize.FormatInt(blockSize))
	return warnings, nil
}

// anonymizeRequest returns a request whose id is index, with the numeric fields of source that depend on no other
// request.
func anonymizeRequest(source *workload.Request, index int) format.Request {
	anonymousRequest := format.Request{
		ID: strconv.Itoa(index), InputLength: int(source.PromptTokens),
		OutputLength: int(source.RecordedOutputTokens()),
		SystemTokens: int(source.SystemTokens),
		Priority:     source.Priority, CachedTokens: int(max(source.ReportedCachedTokens, 0)),
		HasCachedTokens: source.ReportedCachedTokens >= 0,
		LaterChoice:     source.IsLaterChoice,
	}
	if source.DependencyCount > 0 {
		anonymousRequest.DelayMicros, anonymousRequest.HasDelay = source.TimestampOrDelayMicros, true
	}
	if source.ContinuedIndex >= 0 {
		anonymousRequest.Continues = strconv.Itoa(int(source.ContinuedIndex))
	}
	return anonymousRequest
}

// computeSalt returns an offset that separates the hash ids of different traces. It hashes only values that are in the
// output, and keeps every id exact in a float64.
func computeSalt(traceWorkload *workload.Workload, startMicros int64) uint64 {
	hash := blake3.New(8, nil)
	var data []byte
	for i := range traceWorkload.Requests {
		request := &traceWorkload.Requests[i]
		data = binary.AppendVarint(data[:0], request.RecordedMicros-startMicros)
		data = binary.AppendVarint(data, int64(request.PromptTokens))
		data = binary.AppendVarint(data, int64(request.OutputTokens))
		_, _ = hash.Write(data) // a hash write cannot fail
	}
	return binary.LittleEndian.Uint64(hash.Sum(nil)) >> 12
}
