"""The provider's side of each API."""

from kit.apis.chat import Chat
from kit.apis.gemini import Gemini
from kit.apis.messages import Messages
from kit.apis.responses import Responses

APIS = {api.name: api for api in (Messages(), Responses(), Chat(), Gemini())}
