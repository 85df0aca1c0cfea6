//resgen:optional "dapr" "containerapps"

package budget

import "github.com/resgen/resgen/templates/base/setting"

// daprJitter is the largest fraction that Dapr adds to a delay: it multiplies each delay of an exponential policy by 0.5 to 1.5.
const daprJitter = 0.5

func (c *Component) isRetriedByPlatform() bool {
	return c.Choices[setting.KeyRetriedBy] == "dapr" || c.Choices[setting.KeyRetriedBy] == "containerapps"
}

// longestPlatformDelay returns the longest delay between two retries that Dapr or Azure Container Apps makes. Dapr's
// exponential policy has no setting for the first delay, so only the maximum is known.
func (c *Component) longestPlatformDelay(base, most float64) float64 {
	if c.Choices[setting.KeyRetriedBy] == "dapr" && base < most {
		return most * (1 + daprJitter)
	}
	return most
}
