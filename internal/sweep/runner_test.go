package sweep

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/trace"
)

func TestTraceIsLoadedOnceForEachReaderSetting(t *testing.T) {
	job := Job{Kind: Sweep, Base: config.DefaultSettings()}
	for _, axis := range []string{"block-size=8,16,32", "limit=10,20", "max-num-seqs=1,2"} {
		if err := job.Grid.AddAxis(axis); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := NewPlan(job)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	loadsByLimit, tracePath := map[int]int{}, filepath.Join(testenv.FindModuleRoot(t), "testdata/agents.jsonl")
	traces := newTraceCache(func(ctx context.Context, options config.ReaderOptions, _ bool) (*trace.Trace, error) {
		mu.Lock()
		defer mu.Unlock()
		loadsByLimit[options.Limit]++
		reader, err := trace.Open([]string{tracePath}, options.Options)
		if err != nil {
			return nil, err
		}
		return trace.Load(ctx, reader)
	})
	gridReport, err := (&runner{Plan: plan, traces: traces}).buildReport(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if len(gridReport.Runs) != 12 || !maps.Equal(loadsByLimit, map[int]int{10: 1, 20: 1}) {
		t.Errorf("got %d runs and %v loads by limit, expected 12 and one each", len(gridReport.Runs), loadsByLimit)
	}
	for key, entry := range traces.entries {
		if entry.trace != nil {
			t.Errorf("got a cached trace for %s, expected it to be released", key)
		}
	}
}

func TestMapInOrderReturnsTheErrorWithTheLowestIndex(t *testing.T) {
	consumedCount, firstErr, secondErr := 0, errors.New("first"), errors.New("second")
	err := mapInOrder(t.Context(), 100, 100, func(_ context.Context, index int) (int, error) {
		return index, map[int]error{40: firstErr, 41: secondErr}[index]
	}, func(index int) error {
		if index != consumedCount {
			t.Errorf("got result %d, expected %d", index, consumedCount)
		}
		consumedCount++
		return nil
	})
	if !errors.Is(err, firstErr) || consumedCount != 40 {
		t.Errorf("got %v after %d results, expected %v after 40", err, consumedCount, firstErr)
	}
}
