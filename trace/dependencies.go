package trace

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A timing contains a record's arrival fields. Until linkRequests runs, the record's timestamp is in the request's
// RecordedMicros field and the delay is in its TimestampOrDelayMicros field.
type timing struct {
	position infile.Position
	*references
	hasTimestamp, hasDelay bool
	hasReply               bool // the record has output token ids
	isBytes                bool
}

// references contains the ids by which a record refers to other records. The struct is separate from timing, since most
// records have no references.
type references struct {
	dependencyIDs                []string
	parentSessionID, continuedID string
}

var noReferences = new(references)

func newTiming(request *format.DecodedRequest) timing {
	requestTiming := timing{
		request.Position, noReferences, request.HasTimestamp, request.HasDelay, len(request.OutputTokenIDs) > 0,
		request.Bytes,
	}
	if len(request.After) > 0 || request.ParentSessionID != "" || request.Continues != "" {
		requestTiming.references = &references{slices.Clone(request.After), request.ParentSessionID, request.Continues}
	}
	return requestTiming
}

// linkRequests sets the dependencies or the arrival time of each request.
func (l *loader) linkRequests() error {
	for i := range l.requests {
		request, requestTiming := &l.requests[i], &l.timings[i]
		for _, id := range requestTiming.dependencyIDs {
			if dependencyIndex, ok := l.requestIDs.findIndex(id); ok {
				l.addDependency(int32(i), dependencyIndex)
			}
		}
		// A turn without a timestamp depends on the previous turn of its session.
		if request.DependencyCount == 0 && request.PreviousIndex >= 0 &&
			(requestTiming.hasDelay || l.timestampCount == 0 ||
				!requestTiming.hasTimestamp && len(requestTiming.dependencyIDs) == 0) {
			l.addDependency(int32(i), request.PreviousIndex)
			l.hasImplicitDependency = true
		}
		if parentIndex, ok := l.lastIndexBySession[requestTiming.parentSessionID]; ok {
			request.ParentIndex = parentIndex
		}
		request.ContinuedIndex = l.findContinuedIndex(requestTiming.continuedID)
		switch {
		case request.DependencyCount > 0:
		case requestTiming.hasTimestamp:
			request.TimestampOrDelayMicros = request.RecordedMicros
		case l.timestampCount == 0 || len(requestTiming.dependencyIDs) > 0: // Options.Limit removed every dependency
			request.TimestampOrDelayMicros, request.RecordedMicros = l.earliestMicros, l.earliestMicros
		default:
			return newMissingTimestampError(requestTiming.position)
		}
	}
	if err := l.propagateTimes(); err != nil {
		return err
	}
	l.rankByTime()
	return nil
}

func newMissingTimestampError(position infile.Position) error {
	return position.Errorf(format.FieldTimestamp, "is missing, but other lines have a timestamp; "+
		"specify the arrival time in milliseconds, the field after, or the session_id of an earlier line")
}

func (l *loader) addDependency(dependentIndex, dependencyIndex int32) {
	l.requests[dependentIndex].DependencyCount++
	l.requests[dependencyIndex].Dependents = append(l.requests[dependencyIndex].Dependents, dependentIndex)
}

// checkUnknownDependencies distinguishes a dependency on a request beyond Options.Limit from a dependency on a
// nonexistent request, by reading beyond the limit until every unknown id is found.
func (l *loader) checkUnknownDependencies(reader *Reader) error {
	unknownIDs := map[string]bool{}
	for i := range l.timings {
		for _, id := range l.timings[i].dependencyIDs {
			if _, ok := l.requestIDs.findIndex(id); !ok {
				unknownIDs[id] = true
			}
		}
	}
	for reader.options.Limit = 0; len(unknownIDs) > 0; {
		request, err := reader.readRequest()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		delete(unknownIDs, request.ID)
	}
	maps.DeleteFunc(unknownIDs, func(id string, _ bool) bool { return reader.files.tokenizer.isExcluded(id) })
	if reader.options.SkipBadLines && len(unknownIDs) > 0 {
		l.addWarning("unknown_links", "dropped the dependencies on %s not found on any valid line",
			humanize.FormatCount(len(unknownIDs), "request id"))
		return nil
	}
	for i := range l.timings {
		for _, id := range l.timings[i].dependencyIDs {
			if unknownIDs[id] {
				return l.timings[i].position.Errorf(format.FieldAfter,
					"references the unknown request %s; correct the id or remove it", humanize.QuoteInput(id))
			}
		}
	}
	return nil
}

// propagateTimes computes a recorded time for each request that has only a delay, and returns an error if the
// dependencies have a cycle.
func (l *loader) propagateTimes() error {
	pendingCounts := make([]int32, len(l.requests))
	var readyIndexes []int32
	for i := range l.requests {
		pendingCounts[i] = l.requests[i].DependencyCount
		if pendingCounts[i] == 0 && len(l.requests[i].Dependents) > 0 {
			readyIndexes = append(readyIndexes, int32(i))
		}
	}
	for ; len(readyIndexes) > 0; readyIndexes = readyIndexes[1:] {
		for _, dependentIndex := range l.requests[readyIndexes[0]].Dependents {
			if request := &l.requests[dependentIndex]; !l.timings[dependentIndex].hasTimestamp {
				arrivalMicros := l.requests[readyIndexes[0]].RecordedMicros + request.TimestampOrDelayMicros
				request.RecordedMicros = max(request.RecordedMicros, min(arrivalMicros, limits.MaxTimestampMicros))
			}
			pendingCounts[dependentIndex]--
			if pendingCounts[dependentIndex] == 0 {
				readyIndexes = append(readyIndexes, dependentIndex)
			}
		}
	}
	blockedIndex := int32(slices.IndexFunc(pendingCounts, func(pendingCount int32) bool { return pendingCount > 0 }))
	if blockedIndex < 0 {
		return nil
	}

	// Every blocked request depends on a blocked request, so following the dependencies reaches a cycle.
	blockerIndexes := make([]int32, len(l.requests))
	for i := range l.requests {
		for _, dependentIndex := range l.requests[i].Dependents {
			if pendingCounts[i] > 0 {
				blockerIndexes[dependentIndex] = int32(i)
			}
		}
	}
	for range l.requests {
		blockedIndex = blockerIndexes[blockedIndex]
	}
	// Only the field after can refer to a later record, so the cycle contains such a dependency.
	for blockerIndexes[blockedIndex] < blockedIndex {
		blockedIndex = blockerIndexes[blockedIndex]
	}
	return l.timings[blockedIndex].position.Errorf(format.FieldAfter,
		"creates a dependency cycle: %s depends on %s, which cannot finish first; remove that dependency",
		humanize.QuoteInput(l.requests[blockedIndex].ID),
		humanize.QuoteInput(l.requests[blockerIndexes[blockedIndex]].ID))
}
