"""The programs that are measured, each run as its own process: `SYSTEM BROKERS NAMESPACE DIRECTORY`."""
