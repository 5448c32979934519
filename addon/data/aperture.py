from aperture_ctx.addon.proxy import Aperture

addons = [Aperture()]
