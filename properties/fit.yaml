# Where `rmcen fit` departs from protocol.yaml.
model: RMCENPlus
