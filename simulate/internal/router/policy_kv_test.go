package router

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func newKVAwareFixture(temperature float64, replicaCount int) (*fixture, *kvAwarePolicy) {
	policy := KVAwareConfig{BlockSize: 16, PrefillScale: 1, Temperature: temperature}.NewPolicy()
	return newFixture(policy, replicaCount), policy.(*kvAwarePolicy)
}

func TestKVAwareSelectsMinimumCost(t *testing.T) {
	f, policy := newKVAwareFixture(0, 3)
	f.lookupEngine(0).overlap.GPUBlocks, f.lookupEngine(2).overlap.HostBlocks = 8, 8
	for i, decodeBlocks := range []int{30, 20, 25} {
		// decodeBlocks includes the 10 blocks of the routed request.
		policy.loads.lookupState(f.allReplicas[i]).privateBlocks = decodeBlocks - 10
	}
	assertEqual(t, "replica", f.routeRequest(newRequest(0)), 2)
	assertEqual(t, "costs", policy.costs, []float64{32, 30, 29})
}

func TestKVAwareCountsEachHitOnlyInFastestTier(t *testing.T) {
	f, policy := newKVAwareFixture(0, 1)
	f.lookupEngine(0).overlap = Overlap{GPUBlocks: 2, HostBlocks: 6, DiskBlocks: 10}
	policy.PrefillScale = 3
	assertEqual(t, "cost", policy.computeCost(f.allReplicas[0], newRequest(0)), 3*(10-2-0.75*4-0.25*4)+10)
}

func TestKVAwareReservesPrefillUntilFirstTokenAndBlocksUntilEnd(t *testing.T) {
	f, policy := newKVAwareFixture(0, 1)
	replica, activeRequest := f.allReplicas[0], newRequest(0)
	nextRequest := &Request{PromptTokens: 160, BlockKeys: newPath(0, 4)}
	f.routeRequest(activeRequest)
	assertEqual(t, "cost during prefill", policy.computeCost(replica, nextRequest), 20+16)
	f.OnFirstToken(activeRequest)
	assertEqual(t, "cost during decode", policy.computeCost(replica, nextRequest), 10+16)
	f.EndRequest(activeRequest)
	assertEqual(t, "cost after the request ends", policy.computeCost(replica, nextRequest), 10+10)
}

func TestKVAwareReleasesReservationAfterFailedAttempt(t *testing.T) {
	f, policy := newKVAwareFixture(0, 1)
	f.MaxOngoingRequests = 1
	f.occupySlot(0)
	request := f.scheduleArrival(requestA, 0)
	f.runUntil(1000)
	assertEqual(t, "cost", policy.computeCost(f.allReplicas[0], request), 10+10)
}

func TestKVAwareBreaksTiesByOccupiedBlocksThenRandomly(t *testing.T) {
	f, _ := newKVAwareFixture(0, 3)
	f.lookupEngine(1).occupiedBlocks = 1
	f.assertDistribution(t, 0.5, 0, 0.5)
}

func TestKVAwareSamplesSoftmaxAtPositiveTemperature(t *testing.T) {
	f, _ := newKVAwareFixture(0.5, 3)
	f.assertDistribution(t, 1.0/3, 1.0/3, 1.0/3)
	f.lookupEngine(0).overlap.GPUBlocks, f.lookupEngine(1).overlap.GPUBlocks = 10, 5
	totalWeight := 1 + math.Exp(-1) + math.Exp(-2)
	f.assertDistribution(t, 1/totalWeight, math.Exp(-1)/totalWeight, math.Exp(-2)/totalWeight)
}

func TestKVAwareCostBoundsPreserveMinimumCostReplicas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, policy := newKVAwareFixture(0, 5)
		request := &Request{PromptTokens: 160, BlockKeys: drawBranchingPath(t)}
		blockGenerator := rapid.IntRange(0, request.BlockKeys.NumSharedBlocks())
		var exactCosts []float64
		for i, replica := range f.allReplicas {
			f.lookupEngine(i).overlap = Overlap{
				blockGenerator.Draw(t, "GPU blocks"),
				blockGenerator.Draw(t, "host blocks"),
				blockGenerator.Draw(t, "disk blocks"),
			}
			load := policy.loads.lookupState(replica)
			activeRequest := &Request{PromptTokens: 160, BlockKeys: drawBranchingPath(t)}
			policy.addPromptBlocks(load, activeRequest, rapid.IntRange(0, 1).Draw(t, "reservation count"))
			load.prefillTokens = 16 * rapid.IntRange(0, 12).Draw(t, "prefill blocks")
			exactCosts = append(exactCosts, policy.computeCost(replica, request))
		}
		f.routeRequest(request)
		minCost := slices.Min(exactCosts)
		for i, exactCost := range exactCosts {
			if (exactCost == minCost) != (policy.costs[i] == minCost) || policy.costs[i] < minCost {
				t.Fatalf("got costs %v, expected the same minimum-cost replicas as %v", policy.costs, exactCosts)
			}
		}
	})
}
