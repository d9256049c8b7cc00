package hashchain

import (
	"fmt"
	"slices"
	"strings"
)

// A Profile is a range of engine releases that compute the same hashes. With the same root hash and no extra
// keys, all vLLM profiles compute the same hashes.
type Profile string

// The profiles, each named after its first release.
const (
	// VLLM0102 is vLLM 0.10.2 to 0.11.0. It identifies an adapter by its integer id.
	VLLM0102 Profile = "vllm-0.10.2"
	// VLLM0111 is vLLM 0.11.1 to 0.18. It identifies an adapter by its name.
	VLLM0111 Profile = "vllm-0.11.1"
	// VLLM019 is vLLM 0.19 to 0.28. It adds the offsets of media.
	VLLM019 Profile = "vllm-0.19"
	// VLLM029 is vLLM 0.29 and 0.30. Under SHA-256 its root hash is constant if PYTHONHASHSEED is unset.
	VLLM029 Profile = "vllm-0.29"
	// VLLM031 is vLLM 0.31 to 0.33. It tags each extra key, and adds an adapter's path.
	VLLM031 Profile = "vllm-0.31"
	// SGLang05 is SGLang 0.5, whose blocks are called pages.
	SGLang05 Profile = "sglang-0.5"
)

// Profiles returns all profiles, grouped by engine and ordered from oldest to newest.
func Profiles() []Profile { return []Profile{VLLM0102, VLLM0111, VLLM019, VLLM029, VLLM031, SGLang05} }

// profileFeatures contains the behaviors that differ between profiles.
type profileFeatures struct {
	isSGLang              bool
	isSHA256Only          bool
	hashesLoRAID          bool
	includesAdjacentMedia bool // an item that ends exactly at the start of a block counts as part of that block
	hashesMediaOffset     bool
	supportsEmbeds        bool
	hasDefaultSeed        bool
	hasKeyTags            bool
	supportsLookahead     bool
}

var featuresByProfile = map[Profile]profileFeatures{
	VLLM0102: {isSHA256Only: true, hashesLoRAID: true, includesAdjacentMedia: true},
	VLLM0111: {includesAdjacentMedia: true},
	VLLM019:  {hashesMediaOffset: true, supportsEmbeds: true},
	VLLM029:  {hashesMediaOffset: true, supportsEmbeds: true, hasDefaultSeed: true},
	VLLM031: {
		hashesMediaOffset: true,
		supportsEmbeds:    true,
		hasDefaultSeed:    true,
		hasKeyTags:        true,
		supportsLookahead: true,
	},
	SGLang05: {isSGLang: true},
}

// An Algorithm is a value of vLLM's --prefix-caching-hash-algo.
type Algorithm string

// The algorithms. Each is a digest of a Python pickle or CBOR encoding.
const (
	SHA256     Algorithm = "sha256"
	SHA256CBOR Algorithm = "sha256_cbor"
	XXHash     Algorithm = "xxhash"
	XXHashCBOR Algorithm = "xxhash_cbor"
)

// Algorithms returns every algorithm.
func Algorithms() []Algorithm { return []Algorithm{SHA256, SHA256CBOR, XXHash, XXHashCBOR} }

func (a Algorithm) usesXXHash() bool { return a == XXHash || a == XXHashCBOR }

func (a Algorithm) usesCBOR() bool { return a == SHA256CBOR || a == XXHashCBOR }

func (a Algorithm) newEncoder() encoder {
	buf := make([]byte, 0, 512) // enough capacity for a typical block
	if a.usesCBOR() {
		return &cborEncoder{buf: buf}
	}
	return &pickleEncoder{buf: buf}
}

// lookupFeatures returns the features of profile, or an error if profile is unknown or does not support algorithm.
func lookupFeatures(profile Profile, algorithm Algorithm) (profileFeatures, error) {
	if err := checkEnumValue("profile", profile, Profiles()); err != nil {
		return profileFeatures{}, err
	}
	if err := checkEnumValue("algorithm", algorithm, Algorithms()); err != nil {
		return profileFeatures{}, err
	}
	features := featuresByProfile[profile]
	switch {
	case features.isSGLang && algorithm != SHA256:
		return features, fmt.Errorf("%s does not support %s: it always hashes with %s", profile, algorithm, SHA256)
	case features.isSHA256Only && algorithm.usesXXHash():
		return features, fmt.Errorf("%s does not support %s, which requires vLLM 0.13; use %s, %s or a later profile",
			profile, algorithm, SHA256, SHA256CBOR)
	}
	return features, nil
}

func checkEnumValue[T ~string](enumName string, value T, validValues []T) error {
	if slices.Contains(validValues, value) {
		return nil
	}
	var names []string
	for _, validValue := range validValues {
		names = append(names, string(validValue))
	}
	return fmt.Errorf("unknown %s %.60q; use one of %s", enumName, value, strings.Join(names, ", "))
}
