//go:build unix

package main

// knownMisses has the measured CPU time ratio of each result that is known to miss its time target, by result name.
// Such a result is still printed as a miss, but it fails the run only if it regresses from this ratio or misses its
// memory target. Remove an entry when its result meets the target. docs/performance.md explains each miss.
var knownMisses = map[string]float64{
	// The suite "targets": ratios to the decode baseline.
	"sweep":  35,
	"agents": 0.215,
	"tokens": 0.121,

	// The suite "scale": ratios to the same command at a tenth of the size.
	"queued, analyze": 14,
	"100 to 1,000 replicas, requests and failures": 13.4,
}

// noiseFactor is the factor by which a ratio may exceed its entry in knownMisses. Ratios vary by about 15% between
// runs of the same binary.
const noiseFactor = 1.15
