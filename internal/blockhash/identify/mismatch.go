package identify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const (
	randomRootHint = "With PYTHONHASHSEED unset, vLLM before 0.29, and any vLLM under xxhash, generates a random " +
		"root hash that cannot be reproduced: restart the engine with PYTHONHASHSEED=0. If the engine has another " +
		"seed, pass that seed as --hash-seed."
	loraPathHint = "Since 0.31, vLLM hashes an adapter's path, which neither requests nor events contain: pass the " +
		"path as --lora-path, exactly as it was passed to the server."
	loraNameHint = "Since 0.11.1, vLLM hashes an adapter's name, and this record has only the id: " +
		"add the field lora_name."
	exactPathHint = "Under vLLM 0.31 and later, the adapter's path must be exactly the path " +
		"that was passed to the server."
)

// diagnoseMismatch returns the position and the likely cause of the first differing hash of a candidate that
// reproduces some hashes.
func (s *settingsSearcher) diagnoseMismatch(score candidateScore) *Mismatch {
	difference := score.firstDifference
	mismatch := newMismatch(difference.observation, difference.blockIndex, score.config.BlockSize)
	if difference.computedHash != (hashchain.Hash{}) {
		engineHash := difference.hashes[difference.blockIndex]
		convertedHash := convertToReportedForm(engineHash, difference.computedHash, score.config.Profile)
		mismatch.Computed = new(convertedHash.String())
	}
	mismatch.Cause, mismatch.Message = difference.diagnoseUnhashableRecord(score.candidateSettings)
	if mismatch.Cause == "" {
		mismatch.Cause, mismatch.Message = s.diagnoseHashDifference(score.candidateSettings, difference)
	}
	return mismatch
}

// diagnoseUnhashableRecord returns the cause if candidate cannot hash the record, and otherwise empty strings.
func (d *hashDifference) diagnoseUnhashableRecord(candidate *candidateSettings) (code, message string) {
	switch fieldErr, _ := errors.AsType[*hashchain.FieldError](d.err); {
	case d.blockSize%candidate.config.BlockSize != 0:
		return "other_block_size",
			"This record's block size is not a multiple of the other records' block size, so the record is probably " +
				"from another engine."
	case fieldErr != nil && fieldErr.Field == hashinput.FieldLoRAPath:
		return "lora_path", "This record has an adapter, and no older profile reproduces its hashes. " + loraPathHint
	case fieldErr != nil && fieldErr.Field == hashinput.FieldLoRA && d.adapter().Name == "":
		return "lora_name", loraNameHint
	case d.err != nil:
		return "unsupported_field", fmt.Sprintf(
			"The profile that matches the other hashes cannot hash this record. %v.", d.err)
	}
	return "", ""
}

func (s *settingsSearcher) diagnoseHashDifference(
	candidate *candidateSettings, difference *hashDifference,
) (code, message string) {
	isFirstBlock := difference.isPromptStart() && difference.blockIndex == 0
	var recordSeed *hashSeed
	if isFirstBlock && !candidate.isSGLang() {
		recordSeed = s.findSeed(candidate, difference.observation)
	}
	keylessObservation := *difference.observation
	keylessObservation.keyVariants = []keyVariant{{}}
	isRootKnown := !isFirstBlock || candidate.seed != nil || candidate.isSGLang()

	switch {
	case difference.matchesComputedChain:
		return "altered_hash", fmt.Sprintf("Block %d matches with the computed hash as its parent, and not with the "+
			"reported hash, so the tokens and settings are correct. The reported hash was modified or swapped after "+
			"the engine computed it.", difference.nextMatchIndex)
	case recordSeed != nil && recordSeed != candidate.seed:
		return "other_seed", fmt.Sprintf("This prompt was hashed with %s, and other prompts with %s. "+
			"Engines share hashes only if all have the same PYTHONHASHSEED.",
			describeSeed(recordSeed), describeSeed(candidate.seed))
	case difference.hasKeys() && isRootKnown &&
		s.reproducesBlock(candidate, &keylessObservation, difference.blockIndex, difference.parentHash):
		return "keys_not_hashed", "The reported hash covers only the tokens, so the record's adapter, media or salt " +
			"was not hashed. The engine may not have received that key, and SGLang salts only the hashes of its events."
	case !isRootKnown && difference.nextMatchIndex == 1:
		return "unknown_root", "Later blocks match with their reported parents, but no seed that was tried " +
			"reproduces the first block of a prompt. " + randomRootHint +
			" A cache_salt, or media in that block, that is missing from the record has the same effect."
	case isFirstBlock && difference.nextMatchIndex == 1:
		return "first_block", "Only the first block differs. Usually the request had a cache_salt that is missing " +
			"from the record, or its engine has another root hash. Otherwise one of the first tokens differs."
	case difference.nextMatchIndex > 0:
		return "inner_blocks", fmt.Sprintf("From block %d the hashes match again with their reported parents, so the "+
			"tokens are aligned. Usually the differing blocks contain an image or other media whose hash or offset "+
			"is missing or incorrect in the record. Otherwise tokens in those blocks were replaced.",
			difference.nextMatchIndex)
	case difference.blockSize > 0 &&
		(len(difference.tokens)-difference.lookahead)/difference.blockSize > len(difference.hashes):
		return "blocks_left_out", "This record has tokens for more blocks than it has hashes. " +
			"vLLM omits the blocks outside a sliding window, and then tokens and hashes cannot be aligned. " +
			"Remove such events."
	case difference.blockIndex == 0:
		return "whole_record", "No hash of this record matches under the settings of the other records. Usually the " +
			"request had an adapter or a cache_salt that is missing from the record, or another lora_path; or the " +
			"record is from another engine; or the engine hashed different tokens."
	}
	return "tokens_differ", "The preceding blocks match. Usually the engine's tokens differ from this block on, " +
		"because of another chat template or tokenizer, or because the text was tokenized again. Otherwise a media " +
		"item starts in this block, and its hash or offset is missing or incorrect in the record."
}

func describeSeed(seed *hashSeed) string {
	switch {
	case seed == nil:
		return "an unknown seed"
	case seed.text == nil:
		return "no seed"
	}
	return "the seed " + humanize.QuoteInput(*seed.text)
}

// diagnoseNoMatch returns the mismatch for a dataset in which no candidate reproduces any hash.
func diagnoseNoMatch(data *dataset) *Mismatch {
	checkableObservations := slices.DeleteFunc(slices.Clone(data.observations), func(observedChain *observation) bool {
		return !observedChain.isCheckable()
	})
	mismatch := newMismatch(checkableObservations[0], 0, 0)
	mismatch.Cause = "no_match"
	if slices.ContainsFunc(checkableObservations, (*observation).hasDigestParent) {
		mismatch.Message = "No hash matches even with its reported parent digest, so the seed is not the cause. " +
			"Usually the engine hashed different tokens, or the request had an adapter that is missing from the " +
			"record. Otherwise kvlens does not support the engine."
	} else {
		mismatch.Message = "No settings reproduce the first hash, and no later hash can be checked independently. " +
			randomRootHint + " Different tokens, a missing BOS token, or a cache_salt or adapter that is missing " +
			"from the record have the same effect. Two or more complete digests would distinguish these causes: " +
			"vLLM's events contain complete digests with " + fullDigestsSetting + "."
	}

	const fallbackPrefix = " If that is not the cause: "
	hasNoAdapter := func(observedChain *observation) bool { return observedChain.adapter() == hashchain.LoRA{} }
	switch lora := checkableObservations[0].adapter(); {
	case slices.ContainsFunc(checkableObservations, hasNoAdapter):
		// A record without an adapter also has differing hashes, so the adapter is not the cause.
	case lora.Name == "":
		mismatch.Cause, mismatch.Message = "lora_name", loraNameHint+fallbackPrefix+mismatch.Message
	case lora.Path == "":
		mismatch.Cause, mismatch.Message = "lora_path", loraPathHint+fallbackPrefix+mismatch.Message
	default:
		mismatch.Cause, mismatch.Message = "lora_path", exactPathHint+fallbackPrefix+mismatch.Message
	}
	return mismatch
}
