package diff

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/sweep"
)

// A runPair is a run of the new comparison or sweep, and the matching run of the old report.
type runPair struct {
	name *string
	// oldRun is nil if no old run matches.
	oldRun, newRun *document.Node
}

// hasRuns reports whether the compared reports are comparisons or sweeps.
func (r *Report) hasRuns() bool { return r.InputKind == sweep.Compare || r.InputKind == sweep.Sweep }

// pairRuns matches runs by the values of their varied flags, and records the unmatched runs in r. It returns nil for
// a kind of report that has no runs.
func (r *Report) pairRuns(oldInput, newInput *Input) (pairs []runPair, err error) {
	if !r.hasRuns() {
		return nil, nil
	}
	for _, input := range []*Input{oldInput, newInput} {
		if input != nil && !input.Tree.Field("shard").IsNull() {
			return nil, fmt.Errorf("%s is one shard of a sweep; "+
				"merge all shards first with 'kvlens render SHARD... -o sweep.json'", input.Name)
		}
	}
	newRuns := newInput.Tree.Field("runs").ListChildren()
	for _, run := range newRuns {
		pairs = append(pairs, runPair{name: new(run.Field("name").String()), newRun: run})
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s has no runs; specify an unmodified kvlens report", newInput.Name)
	}
	if oldInput == nil {
		return pairs, nil
	}
	oldRuns := oldInput.Tree.Field("runs").ListChildren()
	oldMatches, removedRuns := matchEntries(oldRuns, newRuns, computeRunKey)
	if len(removedRuns) == len(oldRuns) {
		return nil, fmt.Errorf("%s and %s have no run in common; "+
			"vary the same flags over the same values in both reports",
			oldInput.Name, newInput.Name)
	}
	for i, oldRun := range oldMatches {
		pairs[i].oldRun = oldRun
		if oldRun == nil {
			r.AddedPaths = append(r.AddedPaths, "runs[name="+*pairs[i].name+"]")
		}
	}
	for _, run := range removedRuns {
		r.RemovedPaths = append(r.RemovedPaths, "runs[name="+run.Field("name").String()+"]")
	}
	return pairs, nil
}

// computeRunKey returns a key for the varied flags of run that is independent of their order. The key excludes
// search.flag, whose value is an output of the search.
func computeRunKey(run *document.Node) string {
	valueByFlag := map[string]string{}
	for _, choice := range run.Field("vary").ListChildren() {
		valueByFlag[choice.Name] = choice.String()
	}
	delete(valueByFlag, run.Field("search").Field("flag").String())
	return fmt.Sprintf("%q", valueByFlag)
}

// matchEntries returns in oldMatches[i] the old entry that has the key of newEntries[i], or nil. Entries with equal
// keys are matched in order. removedEntries are the old entries without a match.
func matchEntries(
	oldEntries, newEntries []*document.Node, computeKey func(*document.Node) string,
) (oldMatches, removedEntries []*document.Node) {
	candidatesByKey, isMatched := map[string][]*document.Node{}, map[*document.Node]bool{}
	for _, entry := range oldEntries {
		key := computeKey(entry)
		candidatesByKey[key] = append(candidatesByKey[key], entry)
	}
	oldMatches = make([]*document.Node, len(newEntries))
	for i, entry := range newEntries {
		key := computeKey(entry)
		if candidates := candidatesByKey[key]; len(candidates) > 0 {
			oldMatches[i], isMatched[candidates[0]], candidatesByKey[key] = candidates[0], true, candidates[1:]
		}
	}
	for _, entry := range oldEntries {
		if !isMatched[entry] {
			removedEntries = append(removedEntries, entry)
		}
	}
	return oldMatches, removedEntries
}
