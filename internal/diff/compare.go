package diff

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/rule"
)

// keyFieldByList maps the name of a list to the field that identifies its entries across two reports. For a list that
// is missing from the map, compareEntries matches entries by index and also compares the lengths.
var keyFieldByList = map[string]string{
	"curve": "capacity_blocks", "optimal": "capacity_blocks", "capacity_for": "percent_of_ceiling",
	"time_to_live": "ttl_s", "block_sizes": "block_size",
	"ttft_by_uncached_tokens": "from", "ttft_by_turn": "from", "by_uncached_tokens": "from", "by_turn": "from",
	"fit": "name", "runs": "run", "checks": "run", "models": "name", "gpus": "name",
	"settings": "name", "figures": "field", "slo": "rule", "pools": "role", "replicas": "replica",
}

// A comparator compares the fields of one run, or of the top-level report, and records the differences in Report.
type comparator struct {
	*Report
	// runName is nil for the top-level report.
	runName *string
}

func (r *Report) compareTrees(oldTree, newTree *document.Node, pairs []runPair) {
	r.ComparedCount = new(int)
	rootComparator := comparator{Report: r}
	if !r.hasRuns() {
		rootComparator.compareReports(oldTree, newTree)
		return
	}
	// The top-level fields other than config and settings are derived from the runs, or describe the sharding.
	rootComparator.compareSettings(&r.ConfigChanges, oldTree.Field("config"), newTree.Field("config"))
	for _, pair := range pairs {
		if pair.oldRun != nil {
			comparator{r, pair.name}.compareRuns(pair.oldRun, pair.newRun)
		}
	}
	if oldTree.Field("settings").HasKind(document.List) {
		rootComparator.compareValues(rule.Path{"settings"}, oldTree.Field("settings"), newTree.Field("settings"))
	}
}

func (c comparator) compareRuns(oldRun, newRun *document.Node) {
	if oldTree, newTree := oldRun.Field("report"), newRun.Field("report"); oldTree.IsNull() || newTree.IsNull() {
		c.compareValues(rule.Path{"ran"}, document.FromValue(!oldTree.IsNull()), document.FromValue(!newTree.IsNull()))
	} else {
		c.compareReports(oldTree, newTree)
	}
	c.compareValues(rule.Path{"meets_slo"}, oldRun.Field("meets_slo"), newRun.Field("meets_slo"))
	oldSearch, newSearch := oldRun.Field("search"), newRun.Field("search")
	c.compareValues(rule.Path{"search", "best"}, oldSearch.Field("best"), newSearch.Field("best"))
}

func (c comparator) compareReports(oldTree, newTree *document.Node) {
	c.compareSettings(&c.InputChanges, oldTree.Field("input"), newTree.Field("input"))
	c.compareSettings(&c.ConfigChanges, oldTree.Field("config"), newTree.Field("config"))
	c.compareFields(nil, oldTree, newTree, "schema", "kind", "input", "config", "warnings", "remedies", "rates")
}

// compareSettings appends the differences between two input or config objects to changes. An absent key represents a
// disabled setting, and equals null.
func (c comparator) compareSettings(changes *[]Change, oldSettings, newSettings *document.Node) {
	compareSetting := func(name string) {
		if oldValue, newValue := oldSettings.Field(name), newSettings.Field(name); !oldValue.Equal(newValue) {
			*changes = append(*changes, newSettingChange(c.runName, name, oldValue, newValue))
		}
	}
	for _, field := range newSettings.ListChildren() {
		compareSetting(field.Name)
	}
	for _, field := range oldSettings.ListChildren() {
		if newSettings.Field(field.Name) == nil {
			compareSetting(field.Name)
		}
	}
}

func (c comparator) compareFields(path rule.Path, oldObject, newObject *document.Node, excludedNames ...string) {
	for _, field := range newObject.Children {
		if !slices.Contains(excludedNames, field.Name) {
			c.compareValues(append(path, field.Name), oldObject.Field(field.Name), field)
		}
	}
	for _, field := range oldObject.Children {
		if newObject.Field(field.Name) == nil && !slices.Contains(excludedNames, field.Name) {
			c.compareValues(append(path, field.Name), field, nil)
		}
	}
}

func (c comparator) compareValues(path rule.Path, oldValue, newValue *document.Node) {
	switch {
	case oldValue == nil && newValue == nil, isPromptExcerpt(path[len(path)-1]):
	case oldValue == nil:
		c.AddedPaths = appendUnlessRecent(c.AddedPaths, path.String())
	case newValue == nil:
		c.RemovedPaths = appendUnlessRecent(c.RemovedPaths, path.String())
	case oldValue.HasKind(document.Object) && newValue.HasKind(document.Object):
		// Skip the message texts, which are prose, and a setting's run indices, which depend on the shape of the grid.
		changeCount := len(c.Changes)
		c.compareFields(path, oldValue, newValue, "message", "same_because", "runs")
		if len(c.Changes) == changeCount+1 && hasRewordedProse(oldValue, newValue) {
			c.Changes = c.Changes[:changeCount]
		}
	case oldValue.HasKind(document.List) && newValue.HasKind(document.List) &&
		(containsObjects(oldValue) || containsObjects(newValue)):
		c.compareEntries(path, oldValue.Children, newValue.Children)
	default:
		*c.ComparedCount++
		if !oldValue.Equal(newValue) {
			c.Changes = append(c.Changes, newChange(c.runName, path.String(), oldValue, newValue))
		}
	}
}

// hasRewordedProse reports whether a prose field has different strings in the two objects. A release may reword such a
// field, so it counts as a change only if another field of the object has changed too.
func hasRewordedProse(oldObject, newObject *document.Node) bool {
	return slices.ContainsFunc([]string{"description", "reason"}, func(fieldName string) bool {
		oldProse, newProse := oldObject.Field(fieldName), newObject.Field(fieldName)
		return oldProse.HasKind(document.String) && newProse.HasKind(document.String) && !oldProse.Equal(newProse)
	})
}

func containsObjects(list *document.Node) bool {
	return len(list.Children) > 0 && list.Children[0].HasKind(document.Object)
}

// appendUnlessRecent appends path unless it is among the last 100 paths, so that a field that is missing from every
// run of a sweep is listed once.
func appendUnlessRecent(paths []string, path string) []string {
	if slices.Contains(paths[max(len(paths)-100, 0):], path) {
		return paths
	}
	return append(paths, path)
}

func (c comparator) compareEntries(path rule.Path, oldEntries, newEntries []*document.Node) {
	keyField, hasKeyField := keyFieldByList[path[len(path)-1]]
	if !hasKeyField {
		oldLength, newLength := document.FromValue(len(oldEntries)), document.FromValue(len(newEntries))
		c.compareValues(append(path, rule.LengthField), oldLength, newLength)
		for i := range min(len(oldEntries), len(newEntries)) {
			c.compareValues(append(path, "["+strconv.Itoa(i)+"]"), oldEntries[i], newEntries[i])
		}
		return
	}
	formatSelector := func(entry *document.Node) string {
		return "[" + keyField + "=" + entry.Field(keyField).String() + "]"
	}
	oldMatches, removedEntries := matchEntries(oldEntries, newEntries, formatSelector)
	for i, entry := range newEntries {
		c.compareValues(append(path, formatSelector(entry)), oldMatches[i], entry)
	}
	for _, entry := range removedEntries {
		c.compareValues(append(path, formatSelector(entry)), entry, nil)
	}
}

func newChange(runName *string, fieldPath string, oldValue, newValue *document.Node) Change {
	change := Change{RunName: runName, Field: fieldPath, OldValue: oldValue.JSON(), NewValue: newValue.JSON()}
	if oldValue.HasKind(document.Number) && newValue.HasKind(document.Number) {
		delta := new(big.Rat).Sub(newValue.ToRat(), oldValue.ToRat())
		change.Delta = rule.ToNullableFloat(delta)
		change.DeltaPercent = rule.ToNullableFloat(rule.ComputePercent(delta, oldValue.ToRat()))
	}
	return change
}
