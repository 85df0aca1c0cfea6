//resgen:optional

package setting

// KeyTolerance is the key of the setting that limits how far a webhook's timestamp may be from the current time.
const KeyTolerance = "tolerance"
