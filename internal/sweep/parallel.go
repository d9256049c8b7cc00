package sweep

import (
	"context"
	"runtime"
	"sync"
)

// ballastBytesPerWorker is the size of an allocation that is never written, and so is not resident. It delays each
// garbage collection until every worker has allocated that many more bytes. Without it, a sweep of a small trace
// collects after nearly every replay.
const ballastBytesPerWorker = 4 << 20

// mapInOrder calls compute concurrently for each index below itemCount, and passes the results to consume sequentially
// in index order, so that no output depends on the number of cores. compute runs at most lookahead results per core
// ahead of consume. mapInOrder returns the error with the lowest index, and consumes no later result.
func mapInOrder[T any](
	ctx context.Context, itemCount, lookahead int,
	compute func(ctx context.Context, index int) (T, error), consume func(T) error,
) error {
	type result struct {
		value T
		err   error
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	coreCount, indexes, results := runtime.GOMAXPROCS(0), make(chan int, itemCount), make([]chan result, itemCount)
	defer close(indexes)
	workerCount := min(coreCount, itemCount)
	defer runtime.KeepAlive(make([]byte, workerCount*ballastBytesPerWorker))
	for range workerCount {
		workers.Go(func() {
			for index := range indexes {
				if ctx.Err() == nil {
					value, err := compute(ctx, index)
					results[index] <- result{value, err}
				}
			}
		})
	}
	for i, startedCount := 0, 0; i < itemCount; i++ {
		for ; startedCount < min(itemCount, i+lookahead*coreCount); startedCount++ {
			results[startedCount] = make(chan result, 1)
			indexes <- startedCount
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case nextResult := <-results[i]:
			if nextResult.err == nil {
				nextResult.err = consume(nextResult.value)
			}
			if nextResult.err != nil {
				return nextResult.err
			}
		}
	}
	return nil
}
