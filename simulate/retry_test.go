package simulate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// loadLongOutputTrace returns 12 requests with long outputs, whose prompts share one of prefixCount prefixes.
func loadLongOutputTrace(t *testing.T, seed uint64, prefixCount int) *trace.Trace {
	t.Helper()
	var text strings.Builder
	rng := random.New(seed, 0)
	for i := range 12 {
		prefixID := rng.IntN(prefixCount)
		fmt.Fprintf(&text, `{"id":"%d","timestamp":%d,"session_id":"s%d","replica":"r%d","input_length":1025,`+
			`"hash_ids":[%d,%d,%d],"output_length":%d}`+"\n",
			i, 1500*i, prefixID, prefixID%3, prefixID, 100+prefixID, 200+i, 100+rng.IntN(200))
	}
	loadedTrace, err := trace.Load(t.Context(),
		trace.NewReader(strings.NewReader(text.String()), "test", trace.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	return loadedTrace
}

func newSingleSlotCluster(router simulate.Router, stepTime time.Duration) simulate.Config {
	config := simulate.DefaultConfig()
	config.StepBase, config.Cluster = stepTime, simulate.NewCluster(3)
	config.Cluster.Replicas.MaxOngoing, config.Cluster.Routing.Router = 1, router
	return config
}

// A replay with OnStep runs every retry.
func TestFastForwardedRetriesChangeNoResult(t *testing.T) {
	variants := map[string]func(*simulate.Routing){
		"defaults": func(*simulate.Routing) {},
		"latencies": func(r *simulate.Routing) {
			r.SelectionLatency, r.ProbeLatency = time.Millisecond, time.Second/5
		},
		"short cache": func(r *simulate.Routing) { r.QueueCacheLife = time.Second },
		"outage":      func(r *simulate.Routing) { r.Outages = []simulate.Period{{From: time.Minute, To: time.Hour}} },
		"legacy":      func(r *simulate.Routing) { r.Legacy = true },
	}
	for name, applyVariant := range variants {
		for seed, router := range simulate.Routers() {
			t.Run(name+"/"+string(router), func(t *testing.T) {
				for _, prefixCount := range []int{1, 12} {
					loadedTrace := loadLongOutputTrace(t, uint64(seed), prefixCount)
					config := newSingleSlotCluster(router, time.Second)
					applyVariant(&config.Cluster.Routing)
					actual, err := simulate.Run(t.Context(), loadedTrace, config)
					if err != nil {
						t.Fatal(err)
					}
					config.OnStep = func(*simulate.Step) error { return nil }
					expected, err := simulate.Run(t.Context(), loadedTrace, config)
					if err != nil {
						t.Fatal(err)
					}
					expectEqualResults(t, actual, expected)
				}
			})
		}
	}
}

func TestFastForwardedRetriesRequireBoundedEventCount(t *testing.T) {
	for _, router := range simulate.Routers() {
		config := newSingleSlotCluster(router, 24*time.Hour)
		config.Cluster.Routing.MaxBackoff = 50 * time.Millisecond
		// Progress is reported once in 1,024 events.
		progressCount := 0
		config.OnProgress = func(_, _ int64) {
			progressCount++
			if progressCount > 1000 {
				t.Fatalf("%s: got over a million events for 12 requests, expected fewer", router)
			}
		}
		result, err := simulate.Run(t.Context(), loadLongOutputTrace(t, 1, 1), config)
		if err != nil {
			t.Fatal(err)
		}
		if attemptCount := result.Pools[0].Attempts; attemptCount < 1e9 {
			t.Errorf("%s: got %d attempts, expected over a billion", router, attemptCount)
		}
	}
}
