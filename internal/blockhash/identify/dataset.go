package identify

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A dataset contains all observations that were read.
type dataset struct {
	Input
	observations []*observation
	isTruncated  bool // reading stopped at the memory limit
	// isRounded is set if every integer may have been rounded by a conversion to float64.
	isRounded bool
}

func readDataset(ctx context.Context, records *infile.RecordReader, options Options) (*dataset, error) {
	defer records.Close()
	data, record, totalBytes := &dataset{isRounded: true}, newInputRecord(), 0
	for recordCount := 0; options.MaxRecords == 0 || recordCount < options.MaxRecords; recordCount++ {
		err := records.Next(record)
		if errors.Is(err, io.EOF) {
			break
		}
		data.isTruncated = totalBytes >= limits.MaxIdentifyMemoryBytes
		if data.isTruncated {
			break
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		observations, err := record.buildObservations(records.Position(), options.LoRAPaths)
		if err != nil {
			return nil, err
		}
		if len(observations) == 0 {
			data.SkippedRecords++
		} else {
			data.Records++
		}
		for _, observedChain := range observations {
			data.observations = append(data.observations, observedChain)
			totalBytes += observedChain.estimateBytes()
			data.isRounded = data.isRounded &&
				!slices.ContainsFunc(observedChain.hashes, func(engineHash reportedHash) bool {
					return !engineHash.isPossiblyRounded()
				})
		}
	}
	return data, data.checkSufficient(infile.Position{File: records.FirstFileName()})
}

// checkSufficient returns an error at filePosition, or at the first record, if d has no checkable observation.
func (d *dataset) checkSufficient(filePosition infile.Position) error {
	switch {
	case len(d.observations) == 0:
		return filePosition.Errorf("", "no record has both tokens and hashes; %s", inputHint)
	case !slices.ContainsFunc(d.observations, (*observation).isCheckable):
		return d.observations[0].position.Errorf(fieldParent, "is an integer, which is only 8 bytes of the parent "+
			"digest that the next block's hash requires, and no record starts a prompt; add the events from the "+
			"start of a prompt, or run vLLM with %s", fullDigestsSetting)
	}
	return nil
}

const (
	inputHint = `pass BlockStored events as JSON objects, or records such as ` +
		`{"prompt_token_ids":[5,6,7,8],"block_hashes":["9bd9..."]}`
	// fullDigestsSetting makes vLLM's KV events contain complete digests.
	fullDigestsSetting = "VLLM_KV_EVENTS_USE_INT_BLOCK_HASHES=0"
)

// countHashes returns the number of reported hashes.
func (d *dataset) countHashes() (hashCount int) {
	for _, observedChain := range d.observations {
		hashCount += len(observedChain.hashes)
	}
	return hashCount
}
