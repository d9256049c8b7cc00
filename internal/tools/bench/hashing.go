//go:build unix

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"syscall"
	"time"

	"github.com/kvlens/kvlens/hashchain"
)

// One round computes the hash chain of the same prompt chainsPerRound times.
const (
	hashBlockSize, blocksPerChain, chainsPerRound = 16, 2048, 256
	blocksPerRound                                = blocksPerChain * chainsPerRound
)

// measureHashing measures package hashchain in this process.
func (r *runner) measureHashing(string) ([]result, error) {
	const minSHA256SpeedRatio, minXXHashSpeedRatio = 0.75, 2.5
	prompt := newRandomPrompt()
	var jobs []func() error
	for _, algorithm := range []hashchain.Algorithm{
		hashchain.SHA256, hashchain.SHA256CBOR, hashchain.XXHash, hashchain.XXHashCBOR,
	} {
		job, err := newChainJob(algorithm, prompt)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	usages, err := r.measureJobs(append(jobs, newDigestJob(prompt, pickleSizes), newDigestJob(prompt, cborSizes)))
	if err != nil {
		return nil, err
	}

	evaluateJob := func(name string, usage jobUsage, baselineName string, baseline jobUsage, minRatio float64) result {
		speedRatio := baseline.cpuMillis / usage.cpuMillis
		nanosPerBlock, allocationsPerChain := usage.cpuMillis*1e6/blocksPerRound, usage.allocationCount/chainsPerRound
		nameSuffix := fmt.Sprintf(" (%.0f ns a block, %d allocations a chain)", nanosPerBlock, allocationsPerChain)
		return result{
			name: "hashing, " + name, nameSuffix: nameSuffix, usage: resourceUsage{cpuMillis: usage.cpuMillis},
			baselineText:    fmt.Sprintf("%s %.1f ms", baselineName, baseline.cpuMillis),
			measuredText:    fmt.Sprintf("%.3g x its speed", speedRatio),
			targetText:      fmt.Sprintf("%v x, none a block", minRatio),
			meetsTimeTarget: speedRatio >= minRatio, meetsMemoryTarget: allocationsPerChain < blocksPerChain/100,
		}
	}
	return []result{
		evaluateJob("sha256", usages[0], "bare digest", usages[4], minSHA256SpeedRatio),
		evaluateJob("sha256_cbor", usages[1], "bare digest", usages[5], minSHA256SpeedRatio),
		evaluateJob("xxhash", usages[2], "sha256", usages[0], minXXHashSpeedRatio),
		evaluateJob("xxhash_cbor", usages[3], "sha256", usages[0], minXXHashSpeedRatio),
	}, nil
}

// newRandomPrompt returns token IDs of random bit widths up to 18, so that the branches of an encoder are
// unpredictable.
func newRandomPrompt() []int64 {
	random, prompt := rand.New(rand.NewPCG(1, 2)), make([]int64, blocksPerChain*hashBlockSize)
	for i := range prompt {
		prompt[i] = random.Int64N(1 << (6 + random.IntN(13)))
	}
	return prompt
}

func newChainJob(algorithm hashchain.Algorithm, prompt []int64) (func() error, error) {
	root, err := hashchain.SeededRoot(algorithm, "0")
	if err != nil {
		return nil, err
	}
	engine, err := hashchain.New(hashchain.Config{Algorithm: algorithm, BlockSize: hashBlockSize, Root: root})
	return func() error {
		_, err := engine.Chain(prompt, nil)
		return err
	}, err
}

// encodingSizes has the sizes of the parts of a serialized block.
type encodingSizes struct {
	// overheadBytes is the size of everything except the token IDs.
	overheadBytes int
	// tokenBytes has the size of a token ID below 24, 2^8, 2^16 and 2^31.
	tokenBytes [4]int
}

var pickleSizes, cborSizes = encodingSizes{53, [4]int{2, 2, 3, 5}}, encodingSizes{37, [4]int{1, 2, 3, 5}}

// newDigestJob returns a job that only computes one SHA-256 digest for each block of prompt, over as many bytes as
// the serialized block has.
func newDigestJob(prompt []int64, sizes encodingSizes) func() error {
	tokenBytesByBlock := make([]int, blocksPerChain)
	for i, tokenID := range prompt {
		sizeClass := 0
		for _, threshold := range []int64{24, 1 << 8, 1 << 16} {
			if tokenID >= threshold {
				sizeClass++
			}
		}
		tokenBytesByBlock[i/hashBlockSize] += sizes.tokenBytes[sizeClass]
	}
	data := make([]byte, 256)
	return func() error {
		for _, tokenBytes := range tokenBytesByBlock {
			sha256.Sum256(data[:sizes.overheadBytes+tokenBytes])
		}
		return nil
	}
}

// A jobUsage is the minimum CPU time over the rounds of a job, and the number of allocations in the last round.
type jobUsage struct {
	cpuMillis       float64
	allocationCount uint64
}

// measureJobs is like measureCommands, for functions that run in this process.
func (r *runner) measureJobs(jobs []func() error) ([]jobUsage, error) {
	usages := make([]jobUsage, len(jobs))
	for i := range usages {
		usages[i].cpuMillis = math.Inf(1)
	}
	for range r.roundCount {
		for i, job := range jobs {
			var startStats, endStats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&startStats)
			startTime, err := readCPUTime()
			for range chainsPerRound {
				err = errors.Join(err, job())
			}
			endTime, endErr := readCPUTime()
			if err := errors.Join(err, endErr); err != nil {
				return nil, err
			}
			runtime.ReadMemStats(&endStats)
			usages[i].cpuMillis = min(usages[i].cpuMillis, toMillis(endTime-startTime))
			usages[i].allocationCount = endStats.Mallocs - startStats.Mallocs
		}
	}
	return usages, nil
}

func readCPUTime() (time.Duration, error) {
	var rusage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &rusage)
	return time.Duration(rusage.Utime.Nano() + rusage.Stime.Nano()), err
}
