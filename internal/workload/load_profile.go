package workload

// A LoadProfile contains the counts that limit the effect of a load shape on a workload.
type LoadProfile struct {
	RequestCount int
	// DependentCount counts the requests that arrive only after an earlier request ends.
	DependentCount int
	// SessionCount counts the session trees, which are the unit of a load shape's concurrency and session rate.
	SessionCount int
}

// ComputeLoadProfile returns the request and session counts of w.
func (w *Workload) ComputeLoadProfile() LoadProfile {
	sessionTrees, _ := buildSessionTrees(w.Requests)
	profile := LoadProfile{RequestCount: len(w.Requests), SessionCount: len(sessionTrees)}
	for i := range w.Requests {
		if w.Requests[i].DependencyCount > 0 {
			profile.DependentCount++
		}
	}
	return profile
}
