package workload

// A Handle is an opaque wrapper for a Workload and the metadata of its trace, which other modules cannot access.
// trace.Trace is defined as this type.
type Handle[Metadata any] handleFields[Metadata]

type handleFields[Metadata any] = struct {
	workload *Workload
	metadata Metadata
}

// Wrap returns a handle of type H, a type defined as Handle, that contains w and metadata.
func Wrap[H ~handleFields[Metadata], Metadata any](w *Workload, metadata Metadata) *H {
	return &H{w, metadata}
}

// Unwrap returns the workload in handle, or an empty workload if handle is nil or zero.
func Unwrap[H ~handleFields[Metadata], Metadata any](handle *H) *Workload {
	if handle == nil || handleFields[Metadata](*handle).workload == nil {
		return &Workload{}
	}
	return handleFields[Metadata](*handle).workload
}

// UnwrapMetadata returns the metadata in handle, or the zero value if handle is nil.
func UnwrapMetadata[H ~handleFields[Metadata], Metadata any](handle *H) (metadata Metadata) {
	if handle == nil {
		return metadata
	}
	return handleFields[Metadata](*handle).metadata
}
