"""The proxy: mitmproxy hooks, the control socket, the MCP server and the clients."""
