"""What an agent is told, as pure functions of memory: the render, the guard and the backtest."""
