package sweep

import (
	"context"
	"sync"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/trace"
)

// A TraceLoader reads and indexes the trace. isFirst is true for only one of the reader options of a grid.
type TraceLoader func(ctx context.Context, options config.ReaderOptions, isFirst bool) (*trace.Trace, error)

// A traceCache loads the trace once for each set of reader options, and releases a trace when its referenceCount
// reaches 0.
type traceCache struct {
	loadTrace TraceLoader

	mu      sync.Mutex
	entries map[string]*traceCacheEntry
}

type traceCacheEntry struct {
	once           sync.Once
	isFirst        bool
	referenceCount int
	trace          *trace.Trace
	err            error
}

func newTraceCache(loadTrace TraceLoader) *traceCache {
	return &traceCache{loadTrace: loadTrace, entries: map[string]*traceCacheEntry{}}
}

func computeReaderKey(point *config.Settings) string { return point.Options.ReaderOptions().CacheKey() }

func (c *traceCache) findOrAddEntry(point *config.Settings) *traceCacheEntry {
	key := computeReaderKey(point)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		c.entries[key] = &traceCacheEntry{isFirst: len(c.entries) == 0}
	}
	return c.entries[key]
}

// addReference increments the referenceCount of the trace of point. It must be called before any point runs, and be
// paired with a call to releaseReference after point finishes.
func (c *traceCache) addReference(point *config.Settings) { c.findOrAddEntry(point).referenceCount++ }

func (c *traceCache) releaseReference(point *config.Settings) {
	entry := c.findOrAddEntry(point)
	entry.referenceCount--
	if entry.referenceCount == 0 {
		entry.trace = nil
	}
}

// openTrace returns the trace for the reader options of point, and loads the trace on first use.
func (c *traceCache) openTrace(ctx context.Context, point *config.Settings) (*trace.Trace, error) {
	entry := c.findOrAddEntry(point)
	entry.once.Do(func() { entry.trace, entry.err = c.loadTrace(ctx, point.Options.ReaderOptions(), entry.isFirst) })
	return entry.trace, entry.err
}
