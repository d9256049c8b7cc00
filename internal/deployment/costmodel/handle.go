package costmodel

// A Handle hides a Deployment from other modules. simulate.Hardware is defined as this type.
type Handle handleFields

type handleFields = struct{ deployment *Deployment }

// Wrap returns a handle of type H, which is Handle or a type defined as Handle, that contains deployment.
func Wrap[H ~handleFields](deployment Deployment) *H { return &H{&deployment} }

// Unwrap returns the deployment in handle, or nil if handle is nil or zero.
func Unwrap[H ~handleFields](handle *H) *Deployment {
	if handle == nil {
		return nil
	}
	return handleFields(*handle).deployment
}
