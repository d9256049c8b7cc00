package render

import "github.com/kvlens/kvlens/internal/reportconfig"

// addOrigins lists the source of each setting, and the ignored and unmodelled settings of each source. The sources are
// file names, so only the table format includes them.
func addOrigins(p *page, origins []reportconfig.Origin) {
	if p.format != Table || len(origins) == 0 {
		return
	}
	p.flushWarnings()
	addList := func(label string, selectItems func(reportconfig.Origin) []string) {
		for _, origin := range origins {
			if items := selectItems(origin); len(items) > 0 {
				p.addProperty(label, ", ", append([]string{"from " + origin.Source + ": " + items[0]}, items[1:]...)...)
				label = ""
			}
		}
	}
	addList("Settings", func(origin reportconfig.Origin) []string { return origin.Flags })
	addList("Ignored", func(origin reportconfig.Origin) []string { return origin.IgnoredSettings })
	addList("Unmodelled", func(origin reportconfig.Origin) []string { return origin.UnmodelledSettings })
}
