//resgen:optional

package setting

// KeyTolerance is the key of how far a webhook's timestamp may be from the present.
const KeyTolerance = "tolerance"
