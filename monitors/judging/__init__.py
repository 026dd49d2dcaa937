"""Following one group through its runs. Rules return events, and nothing here touches the store."""
