"""Following one benchmark, runner and variant through its runs. Nothing here touches the store."""
