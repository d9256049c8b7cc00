package workload

import "github.com/kvlens/kvlens/internal/workload/prefix"

// splitSessionsByScope returns a history index below len(w.Requests) for each request. Requests with the same session
// and cache scope have the same index. A change of model, salt or adapter starts a separate history, and is not a
// rewrite of the previous history.
func (w *Workload) splitSessionsByScope(sessions Sessions) []int32 {
	roots := w.Prefixes.FindRequestRoots()
	if roots == nil {
		return sessions.SessionByRequest
	}
	type historyKey struct {
		session int32
		root    prefix.Node
	}
	histories, indexByKey := make([]int32, len(w.Requests)), map[historyKey]int32{}
	for i, root := range roots {
		key := historyKey{sessions.SessionByRequest[i], root}
		if _, ok := indexByKey[key]; !ok {
			indexByKey[key] = int32(len(indexByKey))
		}
		histories[i] = indexByKey[key]
	}
	return histories
}
