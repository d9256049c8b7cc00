package hashchain

import (
	"errors"
	"os"
	"slices"
	"sync"
	"testing"
)

// resetSharedRoot clears the shared root hash, and sets PYTHONHASHSEED to seed, or unsets the variable if seed is nil.
func resetSharedRoot(t *testing.T, seed *string) {
	t.Helper()
	sharedRootState.root = Hash{}
	t.Cleanup(func() { sharedRootState.root = Hash{} })
	t.Setenv(SeedVariable, "")
	err := os.Unsetenv(SeedVariable)
	if seed != nil {
		t.Setenv(SeedVariable, *seed)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestConcurrentSharedRootCallsReturnOneRoot(t *testing.T) {
	for range 50 {
		resetSharedRoot(t, new("7"))
		roots, startSignal := make([]Hash, 32), make(chan struct{})
		var waitGroup sync.WaitGroup
		for i := range roots {
			waitGroup.Go(func() {
				<-startSignal
				// Each algorithm derives a different root hash.
				roots[i] = must(SharedRoot(VLLM031, Algorithms()[i%4]))
			})
		}
		close(startSignal)
		waitGroup.Wait()
		derivesRoot := func(algorithm Algorithm) bool { return must(SeededRoot(algorithm, "7")) == roots[0] }
		distinctRoots := slices.Compact(roots)
		if len(distinctRoots) != 1 || !slices.ContainsFunc(Algorithms(), derivesRoot) {
			t.Fatalf("got roots %v, expected one root derived from the seed", distinctRoots)
		}
	}
}

func TestLaterCallsReuseSharedRoot(t *testing.T) {
	resetSharedRoot(t, new("0"))
	firstRoot := must(SharedRoot(VLLM019, SHA256CBOR))
	if expected := must(SeededRoot(SHA256CBOR, "0")); firstRoot != expected {
		t.Fatalf("the root is %s, expected %s", firstRoot, expected)
	}
	t.Setenv(SeedVariable, "1")
	tokens := []int64{1, 2, 3, 4}
	for _, algorithm := range Algorithms() {
		defaultRootChain := must(must(New(Config{Algorithm: algorithm, BlockSize: 2})).Chain(tokens, nil))
		explicitRootEngine := must(New(Config{Algorithm: algorithm, BlockSize: 2, Root: firstRoot}))
		explicitRootChain := must(explicitRootEngine.Chain(tokens, nil))
		root := must(SharedRoot(VLLM031, algorithm))
		if root != firstRoot || !slices.Equal(defaultRootChain, explicitRootChain) {
			t.Errorf("%s: got root %s and chain %v, expected the first root and chain %v", algorithm, root,
				defaultRootChain, explicitRootChain)
		}
	}
}

func TestExplicitRootDoesNotSetSharedRoot(t *testing.T) {
	resetSharedRoot(t, new("1"))
	tokens := []int64{1, 2}
	hashWithExplicitRoot := func() []Hash {
		return must(must(New(Config{BlockSize: 2, Root: must(UnseededRoot(VLLM031, SHA256))})).Chain(tokens, nil))
	}
	explicitRootChain := hashWithExplicitRoot()
	must(New(Config{Profile: SGLang05, BlockSize: 2}))
	if sharedRootState.root != (Hash{}) {
		t.Fatalf("got shared root %s, expected the zero Hash", sharedRootState.root)
	}
	sharedRootChain := must(must(New(Config{BlockSize: 2})).Chain(tokens, nil))
	if slices.Equal(sharedRootChain, explicitRootChain) || !slices.Equal(hashWithExplicitRoot(), explicitRootChain) {
		t.Error("the explicit root and the shared root are not independent")
	}
}

func TestRandomRootReturnsErrorAndIsNotStored(t *testing.T) {
	for _, config := range []Config{
		{Profile: VLLM0102}, {Profile: VLLM0111}, {Profile: VLLM019}, {Profile: VLLM029, Algorithm: XXHash},
		{Algorithm: XXHashCBOR},
	} {
		resetSharedRoot(t, nil)
		config.BlockSize = 16
		if _, err := New(config); !errors.Is(err, ErrRandomRoot) {
			t.Errorf("%+v: got %v, expected ErrRandomRoot", config, err)
		}
		const expectedRoot = "9bd96a485ad84efdafb72ee48a1d7a69bcead0f8f0433173941b276b9581eef0"
		if root := must(SharedRoot(VLLM029, SHA256CBOR)); root.String() != expectedRoot {
			t.Errorf("after %+v: got root %s, expected %s", config, root, expectedRoot)
		}
		if _, err := New(config); err != nil {
			t.Errorf("%+v did not reuse the shared root: %v", config, err)
		}
	}
}

func TestEmptySeedDiffersFromUnsetSeed(t *testing.T) {
	resetSharedRoot(t, new(""))
	if root := must(SharedRoot(VLLM019, XXHash)); root != must(SeededRoot(XXHash, "")) {
		t.Errorf("got root %s, expected the root of the empty seed", root)
	}
}
