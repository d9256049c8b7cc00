package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/blockhash/identify"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// An Identification is the report of a search for hash settings.
type Identification struct{ *identify.Report }

// ListWarnings implements View.
func (r Identification) ListWarnings() []trace.Warning { return r.Warnings }

func (r Identification) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, r.Report) }
func (r Identification) writeCSV(w io.Writer) error  { return writeRecordsAsCSV(w, *r.Report) }

func (r Identification) buildPage(p *page) {
	p.title = "kvlens " + r.Kind
	hashes := r.Hashes
	countsText := fmt.Sprintf("%s of %s hashes in %s", humanize.FormatInt(hashes.Matched),
		humanize.FormatInt(hashes.Matched+hashes.Differing+hashes.Unchecked),
		humanize.FormatCount(r.Input.Records, "record"))
	if hashes.Unchecked > 0 {
		countsText += ", and " + humanize.FormatInt(hashes.Unchecked) + " could not be checked"
	}
	switch {
	case r.Matched:
		p.addProperty("Result", "", "identified: these settings match "+countsText)
	case r.Settings != nil:
		p.addProperty("Result", "", "not identified: the nearest settings match "+countsText)
	default:
		p.addProperty("Result", "", "not identified: all settings tried match "+countsText)
	}
	if r.Settings != nil {
		r.addSettings(p)
	}
	if r.Matched && len(derefOrZero(r.Settings).Profiles) > 0 {
		p.addCommand(r.Settings.FormatHashCommand())
	} else if r.Mismatch != nil {
		r.addMismatch(p)
	}
}

func (r Identification) addSettings(p *page) {
	settings := r.Settings
	var profiles []string
	for _, profile := range settings.Profiles {
		profiles = append(profiles, string(profile))
	}
	if len(profiles) > 1 {
		profiles[len(profiles)-1] += " (their hashes of these records are identical)"
	}
	p.addProperty("Engine", ", ", profiles...)
	p.addProperty("Algorithm", "", string(settings.Algorithm))

	blockItems := []string{humanize.FormatCount(settings.BlockSize, "token")}
	if settings.GroupBlockSize != nil {
		blockItems = append(blockItems, "reported in blocks of "+humanize.FormatInt(*settings.GroupBlockSize))
	}
	if settings.Lookahead > 0 {
		blockItems = append(blockItems, "with a lookahead of "+humanize.FormatInt(settings.Lookahead))
	}
	if settings.Bigram {
		blockItems = append(blockItems, "in bigram mode")
	}
	p.addProperty("Block size", ", ", blockItems...)
	for _, adapter := range settings.Adapters {
		p.addProperty("Adapter", "", humanize.QuoteInput(adapter.Name)+" has the path "+strconv.Quote(adapter.Path))
	}

	switch {
	case settings.Seed != nil:
		p.addProperty("Seed", "", hashchain.SeedVariable+" is "+humanize.QuoteInput(*settings.Seed))
	case settings.SeedState == identify.SeedUnset:
		p.addProperty("Seed", "", hashchain.SeedVariable+" is unset")
	case settings.SeedState == identify.SeedUnknown && r.Matched:
		p.addProperty("Seed", "", "unknown: no record starts a prompt")
	case settings.SeedState == identify.SeedUnknown:
		p.addProperty("Seed", "", "unknown")
	}
}

func (r Identification) addMismatch(p *page) {
	mismatch := r.Mismatch
	location := []string{
		fmt.Sprintf("block %d (from token %d)", mismatch.Block, mismatch.FirstToken),
		fmt.Sprintf("on line %d", mismatch.Line),
	}
	if mismatch.File != "" && p.format == Table { // the other formats must not contain file names
		location[1] += " of " + mismatch.File
	}
	if mismatch.ID != nil {
		location = append(location, "(request "+humanize.QuoteInput(*mismatch.ID)+")")
	}
	p.closePropertyList()
	p.addProperty("Mismatch", " ", location...)
	p.addProperty("Reported", "", mismatch.Reported)
	if mismatch.Computed != nil {
		p.addProperty("Computed", "", *mismatch.Computed)
	}
	p.addWrappedProperty("Reason", mismatch.Message)
}
