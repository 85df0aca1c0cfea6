//resgen:optional

package service

// SetIntakeValue adds a value to intake, the first context passed to every Worker's Run, which is canceled when shutdown begins.
func (s *Service) SetIntakeValue(key, value any) {
	s.mustNotBeRunning("an intake value")
	s.intakeValues = append(s.intakeValues, [2]any{key, value})
}
